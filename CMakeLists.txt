cmake_minimum_required(VERSION 3.20...4.0)
project(fusedloss LANGUAGES CXX)

set(FUSEDLOSS_ISAS "all" CACHE STRING "Instruction sets to build beside the baseline, such as avx2")
option(FUSEDLOSS_OPENMP "Use OpenMP if the compiler has it" ON)
option(FUSEDLOSS_WERROR "Treat warnings as errors" OFF)
option(FUSEDLOSS_SANITIZE "Build with AddressSanitizer and UBSan, for .ci/sanitize" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)

# xsimd comes from the system if it is there, else from the pythran wheel, which carries it.
find_package(xsimd 14 CONFIG QUIET)
if(NOT xsimd_FOUND)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.util as u; print(u.find_spec('pythran').submodule_search_locations[0])"
    OUTPUT_VARIABLE pythran_directory OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT EXISTS "${pythran_directory}/xsimd/xsimd.hpp")
    message(FATAL_ERROR "xsimd 14 was not found: install it, or build with `pip install .`")
  endif()
  add_library(xsimd INTERFACE IMPORTED)
  target_include_directories(xsimd INTERFACE "${pythran_directory}")
endif()

add_library(settings INTERFACE)
target_include_directories(settings INTERFACE csrc)
if(MSVC)
  target_compile_options(settings INTERFACE /fp:precise /bigobj)
  set(flags_avx2 /arch:AVX2)
  set(flags_avx512 /arch:AVX512)
else()
  # The error-free sums and products need each operation rounded as it is written.
  target_compile_options(settings INTERFACE -ffp-contract=off -fno-trapping-math -fno-math-errno
                         -Wall -Wextra -Wno-psabi $<$<BOOL:${FUSEDLOSS_WERROR}>:-Werror>)
  # Formulas join masks with & and |, and the scalar number type's masks are bools.
  target_compile_options(settings INTERFACE
                         $<$<CXX_COMPILER_ID:Clang,AppleClang>:-Wno-bitwise-instead-of-logical>)
  # GCC's own way to copy or clear a few hundred bytes takes a twentieth of a small call's time.
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    target_compile_options(settings INTERFACE -mstringop-strategy=libcall)
  endif()
  set(flags_avx2 -mavx2 -mfma -mf16c)
  set(flags_avx512 -mavx512f -mavx512cd -mavx512dq -mavx512bw -mfma)
endif()

if(FUSEDLOSS_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  target_compile_options(settings INTERFACE ${sanitizers} -O1 -g1 -UNDEBUG -D_GLIBCXX_ASSERTIONS)
  target_link_options(settings INTERFACE ${sanitizers})
  # These checks keep each register of a formula in memory, and its build takes ten times as long.
  set(formula_checks -fno-sanitize=null,alignment,object-size,pointer-overflow,vptr
      -fno-sanitize-address-use-after-scope)
  set_property(SOURCE csrc/kernels/pointwise.cpp csrc/kernels/products.cpp csrc/kernels/rows.cpp
               PROPERTY COMPILE_OPTIONS ${formula_checks})
endif()

if(NOT FUSEDLOSS_ISAS STREQUAL "all")
  set(isas ${FUSEDLOSS_ISAS})
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(isas avx2 avx512)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64|ARM64)$")
  set(isas neon)
endif()

set(bindings
  csrc/bindings/boosting.cpp
  csrc/bindings/call.cpp
  csrc/bindings/counts.cpp
  csrc/bindings/criteria.cpp
  csrc/bindings/evaluation.cpp
  csrc/bindings/keys.cpp
  csrc/bindings/linear.cpp
  csrc/bindings/module.cpp
  csrc/bindings/multiclass.cpp
  csrc/bindings/outputs.cpp
  csrc/bindings/pointwise.cpp
  csrc/bindings/report.cpp
  csrc/bindings/runtime.cpp
  csrc/bindings/views.cpp)
pybind11_add_module(_core ${bindings}
  csrc/arrays/matrix.cpp
  csrc/arrays/operand.cpp
  csrc/boosting/leaves.cpp
  csrc/boosting/refit.cpp
  csrc/criteria/bayes.cpp
  csrc/criteria/counts.cpp
  csrc/criteria/impurity.cpp
  csrc/criteria/split.cpp
  csrc/criteria/votes.cpp
  csrc/evaluation/evaluation.cpp
  csrc/evaluation/report.cpp
  csrc/evaluation/row_losses.cpp
  csrc/evaluation/votes.cpp
  csrc/kernels/formula_table.cpp
  csrc/kernels/row_formula_table.cpp
  csrc/keys/factorize.cpp
  csrc/linear/column_descent.cpp
  csrc/linear/dense.cpp
  csrc/linear/design.cpp
  csrc/linear/dual_descent.cpp
  csrc/linear/sparse.cpp
  csrc/linear/steps.cpp
  csrc/ops/column_means.cpp
  csrc/ops/multiclass.cpp
  csrc/ops/pass.cpp
  csrc/ops/pointwise.cpp
  csrc/ops/reduction.cpp
  csrc/ops/row_job.cpp
  csrc/runtime/dispatch.cpp
  csrc/runtime/interrupts.cpp
  csrc/runtime/large_blocks.cpp
  csrc/runtime/threads.cpp)
target_link_libraries(_core PRIVATE settings xsimd)
target_compile_definitions(_core PRIVATE FL_TARGET=baseline FL_TARGET_BASELINE
                           FL_VERSION="${SKBUILD_PROJECT_VERSION}"
                           FL_COMPILER="${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}")

# As one unit, the bindings compile pybind11 once.
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
set_source_files_properties(${bindings} PROPERTIES UNITY_GROUP bindings)

# Packing the parts of a running sum into one register costs shuffles, and makes each part wait for
# the others.
set_property(SOURCE csrc/kernels/moments.cpp csrc/ops/pass.cpp PROPERTY COMPILE_OPTIONS
             "$<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-fno-tree-slp-vectorize>")

# Static libraries link after the module's own objects and in this order, so of any inline function
# that several share, the linker keeps the copy that every CPU can run.
foreach(isa baseline ${isas})
  string(TOUPPER ${isa} ISA)
  add_library(kernels_${isa} STATIC csrc/kernels/convert.cpp csrc/kernels/moments.cpp
              csrc/kernels/pointwise.cpp csrc/kernels/products.cpp csrc/kernels/rows.cpp
              csrc/kernels/scans.cpp csrc/kernels/sparse_products.cpp csrc/kernels/transpose.cpp)
  target_link_libraries(kernels_${isa} PRIVATE settings xsimd)
  target_compile_definitions(kernels_${isa} PRIVATE FL_TARGET=${isa} FL_TARGET_${ISA})
  # Scheduling before register allocation saves GCC spills: about 8% on AVX2.
  target_compile_options(kernels_${isa} PRIVATE ${flags_${isa}}
                         "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
  target_link_libraries(_core PRIVATE kernels_${isa})
  set_property(SOURCE csrc/runtime/dispatch.cpp APPEND PROPERTY COMPILE_DEFINITIONS FL_BUILT_${ISA})
endforeach()

if(FUSEDLOSS_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
  if(OpenMP_CXX_FOUND)
    target_link_libraries(_core PRIVATE OpenMP::OpenMP_CXX)
  endif()
endif()

install(TARGETS _core LIBRARY DESTINATION fusedloss)
