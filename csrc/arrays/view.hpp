// Borrowed N-dimensional arrays, and an order in which to visit their elements.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "kernels/dtype.hpp"

namespace fusedloss {

constexpr int kMaxRank = 64;  // NumPy's

struct View {
  char* data = nullptr;  // null for an absent array
  Dtype dtype = kBool;
  bool swapped = false;
  int rank = 0;
  const std::ptrdiff_t* shape = nullptr;
  const std::ptrdiff_t* strides = nullptr;  // in bytes

  explicit operator bool() const { return data != nullptr; }

  View leading(int axes) const { return {data, dtype, swapped, axes, shape, strides}; }
  // Of a matrix.
  View column(std::int64_t j) const {
    return {data + j * strides[1], dtype, swapped, 1, shape, strides};
  }

  // Some rows, whose shape the caller keeps alive. An absent view stays absent.
  View rows_from(std::int64_t first, const std::ptrdiff_t* new_shape) const {
    return {data ? data + first * strides[0] : data, dtype, swapped, rank, new_shape, strides};
  }

  std::int64_t size() const {
    std::int64_t product = 1;
    for (int axis = 0; axis < rank; ++axis) product *= shape[axis];
    return product;
  }
};

// For prefetching, which may point past an array where pointer arithmetic may not.
inline const void* offset_address(const void* base, std::int64_t bytes) {
  return reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(base) + bytes);
}

// An array and, if it is a masked one, its mask.
struct MaskedView {
  View values, mask;
};

// Visits an array in memory order, but never backwards, so a reversed view sums as its copy does.
class Traversal {
 public:
  explicit Traversal(const View& array)
      : rank_(array.rank), shape_(array.shape), size_(array.size()) {
    const auto step = [&](int axis) {
      return array.strides[axis] < 0 ? -array.strides[axis] : array.strides[axis];
    };
    for (int k = 0; k < rank_; ++k) {
      const int axis = rank_ - 1 - k;
      int place = k;
      while (place > 0 && step(axis) != 0 && step(axis) < step(axes_[place - 1])) {
        axes_[place] = axes_[place - 1];
        --place;
      }
      axes_[place] = axis;
    }
  }

  int rank() const { return rank_; }
  std::int64_t size() const { return size_; }
  // The k-th fastest axis.
  int axis(int k) const { return axes_[k]; }
  std::int64_t extent(int k) const { return shape_[axes_[k]]; }

  bool is_c_order() const { return std::is_sorted(axes_, axes_ + rank_, std::greater<>()); }

  // This traversal of an array's leading axes, extended by the axis after them.
  Traversal with_next_axis(bool fastest) const {
    Traversal extended = *this;
    std::copy_n(axes_, rank_, extended.axes_ + fastest);
    extended.axes_[fastest ? 0 : rank_] = rank_;
    extended.size_ *= shape_[extended.rank_++];
    return extended;
  }

  // The strides of a new array that this traversal would visit contiguously.
  void dense_strides(std::ptrdiff_t item_size, std::ptrdiff_t* strides) const {
    for (int k = 0; k < rank_; ++k) {
      strides[axes_[k]] = item_size;
      if (extent(k) > 0) item_size *= extent(k);
    }
  }

  // The index in C order of the element visited at `position`.
  std::int64_t c_index(std::int64_t position) const {
    std::int64_t coordinates[kMaxRank];
    for (int k = 0; k < rank_; ++k) {
      coordinates[axes_[k]] = position % extent(k);
      position /= extent(k);
    }
    std::int64_t index = 0;
    for (int axis = 0; axis < rank_; ++axis) index = index * shape_[axis] + coordinates[axis];
    return index;
  }

 private:
  int rank_;
  const std::ptrdiff_t* shape_;
  std::int64_t size_;
  int axes_[kMaxRank];
};

}  // namespace fusedloss
