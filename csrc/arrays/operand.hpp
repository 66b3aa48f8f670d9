// An array of any type and layout, seen as a flat sequence of float32 or float64.
#pragma once

#include <cstdint>
#include <memory>

#include "arrays/view.hpp"
#include "runtime/dispatch.hpp"
#include "runtime/streaming.hpp"

namespace fusedloss {

class Operand {
 public:
  // The view's shape is a leading part of the traversal's, and is broadcast over the other axes.
  Operand(const View& view, const Traversal& traversal, const Target& target)
      : converters_(target.converters),
        data_(view.data),
        dtype_(view.dtype),
        swapped_(view.swapped) {
    if (data_) merge_axes(view, traversal);
  }

  explicit operator bool() const { return data_ != nullptr; }
  // Whether all its elements are one item of memory.
  bool is_constant() const { return rank_ == 2 && strides_[0] == 0 && strides_[1] == 0; }
  std::int64_t item_size() const { return kItemSize[dtype_]; }

  // For an output, which these then multiply, if there are any. Nothing may write to it directly.
  void scale_by(const View& factors, const Traversal& traversal, const Target& target) {
    if (!factors) return;
    factors_ = std::make_shared<const Operand>(factors, traversal, target);
    is_plain_ = has_plain_runs_ = false;
  }

  // For an output. Its writers then need a StreamFence.
  void stream_if_large() {
    streams_ = kCanStream && is_plain_ && extents_[0] * item_size() >= kLeastStreamedBytes;
  }
  bool streams() const { return streams_; }

  // The elements from `begin` on, if they already lie in memory as an array of T; else null.
  template <class T> T* direct(std::int64_t begin) const {
    return direct_as<T>(kDtypeOf<T>, begin);
  }
  template <class T> T* direct_as(Dtype dtype, std::int64_t begin) const {
    return is_plain_ && dtype_ == dtype ? reinterpret_cast<T*>(data_) + begin : nullptr;
  }

  // The same for `count` elements, whatever lies between them and the others.
  template <class T> T* direct_run(std::int64_t begin, std::int64_t count) const {
    if (dtype_ != kDtypeOf<T> || !has_plain_runs_) return nullptr;
    if (is_plain_) return direct<T>(begin);
    return begin % extents_[0] + count <= extents_[0] ? reinterpret_cast<T*>(address(begin))
                                                      : nullptr;
  }

  // The same for `runs` runs of `length` elements, if they are evenly spaced.
  template <class T>
  Grid<T> direct_grid(std::int64_t begin, std::int64_t length, std::int64_t runs) const {
    if (T* dense = direct_run<T>(begin, length * runs)) return {dense, length};
    if (length != extents_[0] || begin / length % extents_[1] + runs > extents_[1]) return {};
    return {direct_run<T>(begin, length), strides_[1] / std::int64_t(sizeof(T))};
  }

  const void* address_if_contiguous(std::int64_t position) const {
    return is_contiguous_ ? offset_address(data_, position * kItemSize[dtype_]) : nullptr;
  }

  template <class T> void copy_to(T* to, std::int64_t begin, std::int64_t count) const;

  // For an array of floats, which must have factors if they are of half precision.
  template <class T> void copy_from(const T* from, std::int64_t begin, std::int64_t count) const;

  // Where this boolean array is set, puts `fill` in `values`.
  template <class T>
  void fill_where_set(T fill, T* values, std::int64_t begin, std::int64_t count) const;

 private:
  template <class T> void store(const T* from, char* to, std::int64_t count) const;
  template <class T>
  void store_scaled(const T* from, char* to, std::int64_t begin, std::int64_t count) const;
  void merge_axes(const View& view, const Traversal& traversal);
  char* address(std::int64_t position) const;
  template <bool Gather> void move_items(char* dense, std::int64_t begin, std::int64_t count) const;

  const Converters& converters_;
  std::shared_ptr<const Operand> factors_;
  char* data_;
  Dtype dtype_;
  bool swapped_, is_contiguous_ = false, has_plain_runs_ = false, is_plain_ = false,
                 streams_ = false;
  int rank_ = 0;  // at least 2, after merging the axes that follow each other in memory
  std::int64_t extents_[kMaxRank], strides_[kMaxRank];
};

// An input, whose masked elements read as NaN.
struct Source {
  Operand values, mask;

  Source(const MaskedView& view, const Traversal& traversal, const Target& target)
      : values(view.values, traversal, target), mask(view.mask, traversal, target) {}

  template <class T> void copy_to(T* to, std::int64_t begin, std::int64_t count) const;

  // The elements where they lie if possible, else in `scratch`.
  template <class T> const T* read(T* scratch, std::int64_t begin, std::int64_t count) const {
    if (const T* direct = values.direct<T>(begin); direct && !mask) return direct;
    copy_to(scratch, begin, count);
    return scratch;
  }
};

// The weight of each element: 0 where its target is masked. Null if all are 1.
template <class T>
const T* read_weights(const Source& weight, const Operand& target_mask, T* scratch,
                      std::int64_t begin, std::int64_t count) {
  if (!target_mask) return weight.values ? weight.read(scratch, begin, count) : nullptr;
  if (weight.values) {
    weight.copy_to(scratch, begin, count);
  } else {
    for (std::int64_t i = 0; i < count; ++i) scratch[i] = 1;
  }
  target_mask.fill_where_set(T(0), scratch, begin, count);
  return scratch;
}

}  // namespace fusedloss
