// Runs native work without the GIL, in a way that Ctrl-C can stop.
#pragma once

#include "bindings/bindings.hpp"
#include "runtime/interrupts.hpp"

namespace fusedloss {

// Python runs the handlers of signals on this thread alone.
inline unsigned long main_thread = 0;

inline bool run_signal_handlers() {
  const py::gil_scoped_acquire acquire;
  return PyErr_CheckSignals() != 0;
}

// Raises whatever a signal's handler raises meanwhile.
template <class Run> auto without_gil(const Run& run, bool may_be_long = true) {
  try {
    Watch watch(run_signal_handlers);
    const Watched watched(may_be_long && PyThread_get_thread_ident() == main_thread ? &watch
                                                                                    : nullptr);
    const py::gil_scoped_release release;
    return run();
  } catch (const std::exception&) {
    if (PyErr_Occurred()) throw py::error_already_set();
    throw;
  }
}

// The same for work on so many elements, unless letting the GIL go would take longer than the work.
template <class Run> auto run_sized(std::int64_t size, const Run& run) {
  constexpr std::int64_t kSizeThatReleasesGil = 4096;
  // Watching for Ctrl-C costs threads 2 us, and fewer elements never take half a second.
  constexpr std::int64_t kSizeToWatch = 1 << 19;
  return size < kSizeThatReleasesGil ? run() : without_gil(run, size >= kSizeToWatch);
}

}  // namespace fusedloss
