#include "arrays/matrix.hpp"

#include <cstdlib>

namespace fusedloss {

Matrix::Matrix(const MaskedView& view, const Traversal& rows, std::int64_t classes,
               const Target& target, bool may_stream, const View& factors)
    : target_(target),
      rows_(rows.size()),
      classes_(classes),
      by_rows_(view, rows.with_next_axis(true), target),
      by_classes_(view, rows.with_next_axis(false), target) {
  if (!view.values) return;
  if (factors) {
    by_rows_.values.scale_by(factors, rows.with_next_axis(true), target);
    by_classes_.values.scale_by(factors, rows.with_next_axis(false), target);
  }
  if (may_stream) by_rows_.values.stream_if_large(), by_classes_.values.stream_if_large();
  class_stride_ = view.values.strides[rows.rank()];
  for (int axis = 0; axis < rows.rank(); ++axis) {
    const std::int64_t stride = std::abs(view.values.strides[axis]);
    is_class_major_ |=
        view.values.shape[axis] > 1 && stride != 0 && stride < std::abs(class_stride_);
  }
}

template <class T> const Transposes<T>& Matrix::transposes() const {
  if constexpr (kDtypeOf<T> == kFloat32) {
    return target_.transposers.single;
  } else {
    return target_.transposers.wide;
  }
}

template <class T> Grid<T> Matrix::direct_columns(const Rectangle& area) const {
  if (!is_class_major_ || by_classes_.mask || area.rows != area.padded_rows()) return {};
  return {by_classes_.values.direct_run<T>(area.first_class * rows_ + area.first_row, area.rows),
          class_stride_ / std::int64_t(sizeof(T))};
}

template <class T>
void Matrix::read_columns(Grid<T> to, const Rectangle& area, Buffer<T>& dense) const {
  const std::int64_t first = area.first_row * classes_, count = area.rows * area.classes;
  if (is_class_major_) {
    for (std::int64_t k = 0; k < area.classes; ++k) {
      by_classes_.copy_to(to.data + k * to.step, (area.first_class + k) * rows_ + area.first_row,
                          area.rows);
    }
  } else if (area.classes == classes_) {
    const T* rows = by_rows_.mask ? nullptr : by_rows_.values.direct_run<T>(first, count);
    transposes<T>().to_columns(rows ? rows : by_rows_.read(dense.at_least(count), first, count), to,
                               area.rows, area.classes);
  } else {
    T* rows = dense.at_least(count);
    for (std::int64_t i = 0; i < area.rows; ++i)
      read_row(rows + i * area.classes, area.first_row + i, area);
    transposes<T>().to_columns(rows, to, area.rows, area.classes);
  }
  for (std::int64_t k = 0; k < area.classes && area.rows < area.padded_rows(); ++k) {
    std::fill(to.data + k * to.step + area.rows, to.data + k * to.step + area.padded_rows(), T(0));
  }
}

template <class T>
void Matrix::write_columns(Grid<const T> from, const Rectangle& area, Buffer<T>& dense) const {
  const std::int64_t first = area.first_row * classes_, count = area.rows * area.classes;
  if (is_class_major_) {
    for (std::int64_t k = 0; k < area.classes; ++k) {
      by_classes_.values.copy_from(from.data + k * from.step,
                                   (area.first_class + k) * rows_ + area.first_row, area.rows);
    }
    return;
  }
  const bool is_whole = area.classes == classes_;
  T* direct = is_whole && !streams() ? by_rows_.values.direct_run<T>(first, count) : nullptr;
  T* rows = direct ? direct : dense.at_least(count);
  transposes<T>().to_rows(from, rows, area.rows, area.classes);
  if (direct) return;
  if (is_whole) return by_rows_.values.copy_from(rows, first, count);
  for (std::int64_t i = 0; i < area.rows; ++i)
    write_row(rows + i * area.classes, area.first_row + i, area);
}

#define FL_INSTANTIATE(T)                                                          \
  template Grid<T> Matrix::direct_columns(const Rectangle&) const;                 \
  template void Matrix::read_columns(Grid<T>, const Rectangle&, Buffer<T>&) const; \
  template void Matrix::write_columns(Grid<const T>, const Rectangle&, Buffer<T>&) const;
FL_INSTANTIATE(float)
FL_INSTANTIATE(double)

}  // namespace fusedloss
