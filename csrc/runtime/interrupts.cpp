#include "runtime/interrupts.hpp"

#include <utility>

#include "runtime/float_mode.hpp"

namespace fusedloss {
namespace {

constexpr std::int64_t kElementsPerClockRead = 1 << 16;
// A look takes the GIL, which another thread may keep for 5 ms.
constexpr std::chrono::milliseconds kTimePerLook(100);

thread_local struct {
  Watch* watch;
  std::int64_t elements;
} own;

}  // namespace

bool Watch::is_stopped() {
  if (is_stopped_ || !is_of_this_thread()) return is_stopped_;
  const auto now = std::chrono::steady_clock::now();
  if (now < next_look_) return false;
  const bool has_just_begun = next_look_ == decltype(now)();
  next_look_ = now + kTimePerLook;
  const FloatMode mode;  // a signal's handler may compute
  return is_stopped_ = !has_just_begun && is_signalled_();
}

Watched::Watched(Watch* watch) : outer_(std::exchange(own.watch, watch)) {}
Watched::~Watched() { own.watch = outer_; }
Watch* Watched::current() { return own.watch; }

void note_work(std::int64_t elements) {
  if ((own.elements += elements) < kElementsPerClockRead) return;
  own.elements = 0;
  if (own.watch && own.watch->is_stopped()) throw Interrupted();
}

}  // namespace fusedloss
