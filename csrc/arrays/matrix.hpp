// An array with a class axis, seen as rows of classes, and moved a rectangle at a time.
#pragma once

#include <algorithm>

#include "arrays/operand.hpp"
#include "kernels/rows.hpp"
#include "runtime/buffer.hpp"

namespace fusedloss {

struct Rectangle {
  std::int64_t first_row, rows, first_class, classes;

  std::int64_t padded_rows() const {
    return (rows + kLargestPack - 1) / kLargestPack * kLargestPack;
  }
};

// Room for a run for each class. The runs are an odd number of cache lines apart.
template <class T> Grid<T> room_for_columns(Buffer<T>& memory, const Rectangle& area) {
  const std::ptrdiff_t step = area.padded_rows() + 64 / sizeof(T);
  return {memory.at_least(std::max<std::int64_t>(area.classes, 4) * step), step};
}

class Matrix {
 public:
  // `rows` is a traversal of all axes but the last, which has `classes` elements.
  Matrix(const MaskedView& view, const Traversal& rows, std::int64_t classes, const Target& target,
         bool may_stream = false, const View& factors = {});

  explicit operator bool() const { return bool(by_rows_.values); }

  bool streams() const { return by_rows_.values.streams() || by_classes_.values.streams(); }

  // Whether the rows of a class lie closer together than the classes of a row.
  bool is_class_major() const { return is_class_major_; }

  // Where the area lies as a run for each row, or null. An area of several rows has all classes.
  template <class T> Grid<T> direct_rows(const Rectangle& area) const {
    if (by_rows_.mask) return {};
    return by_rows_.values.direct_grid<T>(area.first_row * classes_ + area.first_class,
                                          area.classes, area.rows);
  }
  template <class T> void read_row(T* to, std::int64_t row, const Rectangle& area) const {
    by_rows_.copy_to(to, row * classes_ + area.first_class, area.classes);
  }
  template <class T> void write_row(const T* from, std::int64_t row, const Rectangle& area) const {
    by_rows_.values.copy_from(from, row * classes_ + area.first_class, area.classes);
  }

  // The memory of the rows from `row` on, if they are contiguous, for prefetching.
  const void* address_of_row(std::int64_t row) const {
    return by_rows_.values.address_if_contiguous(row * classes_);
  }

  // Where the area lies as a run of whole packs for each class, or null.
  template <class T> Grid<T> direct_columns(const Rectangle& area) const;
  // Also zeroes the padding. `dense` is for rows that need converting before they are transposed.
  template <class T> void read_columns(Grid<T> to, const Rectangle& area, Buffer<T>& dense) const;
  template <class T>
  void write_columns(Grid<const T> from, const Rectangle& area, Buffer<T>& dense) const;

 private:
  template <class T> const Transposes<T>& transposes() const;

  const Target& target_;
  std::int64_t rows_, classes_, class_stride_ = 0;
  Source by_rows_, by_classes_;
  bool is_class_major_ = false;
};

}  // namespace fusedloss
