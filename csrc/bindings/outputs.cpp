#include "bindings/outputs.hpp"

#include <cstring>

#include "bindings/views.hpp"
#include "runtime/large_blocks.hpp"

namespace fusedloss {
namespace {

// Measured: malloc reuses smaller ones by itself, and saves the cost of marking them free.
constexpr std::size_t kLeastPooledOutput = 16 << 20;

// Version 1 of NumPy's PyDataMem_Handler, which pybind11 does not declare.
struct MemoryHandler {
  char name[127];
  std::uint8_t version;
  void* context;
  void* (*allocate)(void*, std::size_t);
  void* (*allocate_zeros)(void*, std::size_t, std::size_t);
  void* (*reallocate)(void*, void*, std::size_t);
  void (*free)(void*, void*, std::size_t);
};

void* allocate(void*, std::size_t bytes) { return take_block(bytes); }

void* allocate_zeros(void*, std::size_t count, std::size_t size) {
  void* block = size && count > SIZE_MAX / size ? nullptr : take_block(count * size);
  return block ? std::memset(block, 0, count * size) : nullptr;
}

void* reallocate(void*, void* old, std::size_t bytes) {
  void* block = take_block(bytes);
  if (!block || !old) return block;
  std::memcpy(block, old, std::min(bytes, size_of_block(old)));
  release_block(old);
  return block;
}

void release(void*, void* block, std::size_t) { release_block(block); }

MemoryHandler block_handler{"fusedloss", 1, nullptr, allocate, allocate_zeros, reallocate, release};

// They live as long as the process.
struct {
  PyObject* (*set)(PyObject*);
  PyObject* (*get)();
  py::handle standard, own;
} handlers;

// While this lives, the arrays that its thread makes take blocks, unless the user chose a handler.
class BlocksInUse {
 public:
  BlocksInUse() {
    if (checked(handlers.get()).is(handlers.standard))
      outer_ = checked(handlers.set(handlers.own.ptr()));
  }
  ~BlocksInUse() {
    const py::error_scope raised_meanwhile;
    if (outer_) Py_XDECREF(handlers.set(outer_.ptr()));
  }

 private:
  py::object outer_;
};

// For results that Python fills.
py::object empty_like(py::handle array, bool single) {
  const View like = view_of(array);
  require(bool(like));
  return new_floats(like, Traversal(like), single);
}

// Of uint16, to hold either kind.
py::object empty_halves_like(py::handle array) {
  const View like = view_of(array);
  require(bool(like));
  py::ssize_t strides[kMaxRank];
  Traversal(like).dense_strides(2, strides);
  return new_array(py::detail::npy_api::NPY_UINT16_, 2 * like.size(), like.rank, like.shape,
                   strides);
}

}  // namespace

// py::array's constructors would allocate two vectors, a tenth of a small call's time.
py::object new_array(int type, std::size_t bytes, int rank, const py::ssize_t* shape,
                     const py::ssize_t* strides) {
  const auto make = [&] {
    const auto& numpy = py::detail::npy_api::get();
    return checked(numpy.PyArray_NewFromDescr_(numpy.PyArray_Type_,
                                               numpy.PyArray_DescrFromType_(type), rank, shape,
                                               strides, nullptr, 0, nullptr));
  };
  if (bytes < kLeastPooledOutput) return make();
  const BlocksInUse blocks;
  return make();
}

py::object new_floats(const View& like, const Traversal& traversal, bool single) {
  using Api = py::detail::npy_api;
  const std::size_t item_size = single ? sizeof(float) : sizeof(double);
  py::ssize_t strides[kMaxRank];
  traversal.dense_strides(item_size, strides);
  return new_array(single ? Api::NPY_FLOAT_ : Api::NPY_DOUBLE_, traversal.size() * item_size,
                   traversal.rank(), like.shape, strides);
}

void register_outputs(py::module_& module) {
  // These places in NumPy's table of functions are fixed since version 1.22.
  constexpr int kSetHandler = 304, kGetHandler = 305, kDefaultHandler = 306;
  const py::capsule table =
      py::detail::import_numpy_core_submodule("multiarray").attr("_ARRAY_API");
  void** api = table.get_pointer<void*>();
  handlers = {reinterpret_cast<PyObject* (*)(PyObject*)>(api[kSetHandler]),
              reinterpret_cast<PyObject* (*)()>(api[kGetHandler]),
              *static_cast<PyObject**>(api[kDefaultHandler]),
              py::capsule(&block_handler, "mem_handler").release()};
  module.def("empty_like", empty_like);
  module.def("empty_halves_like", empty_halves_like);
}

}  // namespace fusedloss
