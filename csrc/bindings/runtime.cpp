#include <pybind11/stl.h>

#include "bindings/bindings.hpp"
#include "bindings/gil.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/threads.hpp"

// threadpoolctl knows a library by a symbol that it exports.
extern "C" PYBIND11_EXPORT int* fusedloss_thread_cap() { return &fusedloss::outside_thread_cap(); }

namespace fusedloss {

void register_runtime(py::module_& module) {
  module.attr("version") = FL_VERSION;
  module.attr("compiler") = FL_COMPILER;
  module.attr("has_openmp") = has_openmp();
  module.def("available_isas", available_isas);
  module.def("select_isa", select_isa);
  module.def("current_isa", [] { return current_target().name; });
  module.def("thread_limit", thread_limit);
  module.def("request_threads", request_threads);
  module.def("cap_own_threads", cap_own_threads);
  module.def("set_cpu_quota", set_cpu_quota);
  module.def("set_main_thread", [](unsigned long thread) { main_thread = thread; });
  module.def("forbid_threads", forbid_threads);
}

}  // namespace fusedloss
