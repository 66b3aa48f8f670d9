#include "arrays/operand.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <type_traits>

namespace fusedloss {
namespace {

constexpr std::int64_t kStagingBytes = 4096;

template <int Value> using Constant = std::integral_constant<int, Value>;

// Calls `run` with the item size as a constant.
template <class Run> void with_item_size(Dtype dtype, const Run& run) {
  switch (kItemSize[dtype]) {
    case 1:
      return run(Constant<1>());
    case 2:
      return run(Constant<2>());
    case 4:
      return run(Constant<4>());
    case 8:
      return run(Constant<8>());
    default:
      return run(Constant<sizeof(long double)>());
  }
}

template <bool Gather, int Size>
void move_run(char* dense, std::int64_t dense_stride, char* array, std::int64_t stride,
              std::int64_t count) {
  if (stride == Size && dense_stride == Size) {
    std::memcpy(Gather ? dense : array, Gather ? array : dense, count * Size);
    return;
  }
  const auto move_all = [=](auto dense_step, auto step) {
    char* __restrict in_dense = dense, * __restrict in_array = array;
    const auto move = [&](std::int64_t i) {
      char *a = in_dense + i * dense_step, *b = in_array + i * step;
      std::memcpy(Gather ? a : b, Gather ? b : a, Size);
    };
    std::int64_t i = 0;
    if constexpr (std::is_integral_v<decltype(step)>) {
      for (; i + 4 <= count; i += 4) move(i), move(i + 1), move(i + 2), move(i + 3);
    }
    for (; i < count; ++i) move(i);
  };
  // The compiler vectorises the common strides if it knows them.
  if (Gather && dense_stride == Size) {
    if (stride == 0) return move_all(Constant<Size>(), Constant<0>());
    if (stride == -Size) return move_all(Constant<Size>(), Constant<-Size>());
    if (stride == 2 * Size) return move_all(Constant<Size>(), Constant<2 * Size>());
  }
  move_all(dense_stride, stride);
}

// In a form that compilers turn into one instruction for each item.
template <class Word> void swap_words(char* items, std::int64_t count) {
  for (char* item = items; item < items + count * sizeof(Word); item += sizeof(Word)) {
    Word word, swapped = 0;
    std::memcpy(&word, item, sizeof word);
    for (std::size_t k = 0; k < sizeof word; ++k)
      swapped = Word(swapped << 8 | (word >> 8 * k & 0xff));
    std::memcpy(item, &swapped, sizeof word);
  }
}

void swap_bytes(char* items, Dtype dtype, std::int64_t count) {
  const std::int64_t size = kItemSize[dtype];
  if (size == 2) return swap_words<std::uint16_t>(items, count);
  if (size == 4) return swap_words<std::uint32_t>(items, count);
  if (size == 8) return swap_words<std::uint64_t>(items, count);
  for (char* item = items; item < items + count * size; item += size)
    std::reverse(item, item + size);
}

}  // namespace

void Operand::merge_axes(const View& view, const Traversal& traversal) {
  for (int k = 0; k < traversal.rank(); ++k) {
    const std::int64_t extent = traversal.extent(k);
    const std::int64_t stride = traversal.axis(k) < view.rank ? view.strides[traversal.axis(k)] : 0;
    if (extent == 1) continue;
    if (rank_ > 0 && stride == strides_[rank_ - 1] * extents_[rank_ - 1]) {
      extents_[rank_ - 1] *= extent;
    } else {
      extents_[rank_] = extent;
      strides_[rank_++] = stride;
    }
  }
  const std::int64_t size = kItemSize[dtype_];
  is_contiguous_ = !swapped_ && (rank_ == 0 || (rank_ == 1 && strides_[0] == size));
  auto offsets = reinterpret_cast<std::uintptr_t>(data_);
  for (int k = 0; k < rank_; ++k) offsets |= strides_[k];
  has_plain_runs_ = !swapped_ && (rank_ == 0 || strides_[0] == size) && (offsets & (size - 1)) == 0;
  is_plain_ = is_contiguous_ && has_plain_runs_;
  for (; rank_ < 2; ++rank_) {
    extents_[rank_] = 1;
    strides_[rank_] = 0;
  }
}

char* Operand::address(std::int64_t position) const {
  char* item = data_;
  for (int k = 0; k < rank_ - 1; position /= extents_[k++])
    item += position % extents_[k] * strides_[k];
  return item + position * strides_[rank_ - 1];
}

// Goes by rectangles of the two fastest axes, along the longer side, so short rows cost no more.
template <bool Gather>
void Operand::move_items(char* dense, std::int64_t begin, std::int64_t count) const {
  with_item_size(dtype_, [&](auto size) {
    while (count > 0) {
      const std::int64_t column = begin % extents_[0], outer = begin / extents_[0];
      char* corner = address(begin);
      const std::int64_t columns = std::min(count, extents_[0] - column);
      const std::int64_t rows =
          columns < extents_[0] ? 1 : std::min(count / columns, extents_[1] - outer % extents_[1]);
      if (columns >= std::min<std::int64_t>(rows, 16)) {
        for (std::int64_t row = 0; row < rows; ++row) {
          move_run<Gather, size>(dense + row * columns * size, size, corner + row * strides_[1],
                                 strides_[0], columns);
        }
      } else {
        for (std::int64_t j = 0; j < columns; ++j) {
          move_run<Gather, size>(dense + j * size, columns * size, corner + j * strides_[0],
                                 strides_[1], rows);
        }
      }
      dense += rows * columns * size;
      begin += rows * columns;
      count -= rows * columns;
    }
  });
}

template <class T> void Operand::copy_to(T* to, std::int64_t begin, std::int64_t count) const {
  const Converter<T> convert = converter<T>(converters_, dtype_);
  if (is_contiguous_) return convert(data_ + begin * kItemSize[dtype_], to, count);
  if (dtype_ == kDtypeOf<T> && !swapped_)
    return move_items<true>(reinterpret_cast<char*>(to), begin, count);
  alignas(64) char staged[kStagingBytes];
  const std::int64_t step = kStagingBytes / kItemSize[dtype_];
  for (std::int64_t done = 0; done < count; done += step) {
    const std::int64_t part = std::min(step, count - done);
    move_items<true>(staged, begin + done, part);
    if (swapped_) swap_bytes(staged, dtype_, part);
    convert(staged, to + done, part);
  }
}

template <class T> void Operand::store(const T* from, char* to, std::int64_t count) const {
  const char* bytes = reinterpret_cast<const char*>(from);
  if (dtype_ == kFloat64)
    return converters_.to_double[kDtypeOf<T>](bytes, reinterpret_cast<double*>(to), count);
  const auto to_float =
      kDtypeOf<T> == kFloat32 ? converters_.to_float[kFloat32] : converters_.round_doubles;
  to_float(bytes, reinterpret_cast<float*>(to), count);
}

template <class T>
void Operand::store_scaled(const T* from, char* to, std::int64_t begin, std::int64_t count) const {
  alignas(64) T scaled[kStagingBytes / sizeof(T)];
  const auto narrow = dtype_ == kFloat16 ? converters_.to_float16 : converters_.to_bfloat16;
  if constexpr (kDtypeOf<T> == kFloat32) {
    const std::int64_t run = factors_->extents_[0];
    if (item_size() == 2 && factors_->strides_[0] == 0 && begin % run + count <= run) {
      factors_->copy_to(scaled, begin, 1);
      return narrow(from, scaled[0], to, count);
    }
  }
  factors_->copy_to(scaled, begin, count);
  for (std::int64_t i = 0; i < count; ++i) scaled[i] *= from[i];
  if (item_size() > 2) return store(scaled, to, count);
  float rounded[kStagingBytes / sizeof(T)];
  (kDtypeOf<T> == kFloat32 ? converters_.to_float[kFloat32] : converters_.round_doubles)(
      reinterpret_cast<const char*>(scaled), rounded, count);
  narrow(rounded, 1, to, count);
}

template <class T>
void Operand::copy_from(const T* from, std::int64_t begin, std::int64_t count) const {
  const std::int64_t size = kItemSize[dtype_];
  if (is_plain_ && !streams_) return store(from, data_ + begin * size, count);
  if (streams_ && dtype_ == kDtypeOf<T>)
    return stream_copy(reinterpret_cast<const char*>(from), data_ + begin * size, count * size);
  alignas(64) char staged[kStagingBytes];
  const std::int64_t step = kStagingBytes / std::max<std::int64_t>(size, sizeof(T));
  for (std::int64_t done = 0; done < count; done += step) {
    const std::int64_t part = std::min(step, count - done);
    if (factors_ && size == 2 && is_contiguous_) {
      store_scaled(from + done, data_ + (begin + done) * size, begin + done, part);
      continue;
    }
    factors_ ? store_scaled(from + done, staged, begin + done, part)
             : store(from + done, staged, part);
    if (swapped_) swap_bytes(staged, dtype_, part);
    streams_ ? stream_copy(staged, data_ + (begin + done) * size, part * size)
             : move_items<false>(staged, begin + done, part);
  }
}

template <class T>
void Operand::fill_where_set(T fill, T* values, std::int64_t begin, std::int64_t count) const {
  char flags[kStagingBytes];
  for (std::int64_t done = 0; done < count; done += kStagingBytes) {
    const std::int64_t part = std::min(kStagingBytes, count - done);
    move_items<true>(flags, begin + done, part);
    for (std::int64_t i = 0; i < part; ++i) values[done + i] = flags[i] ? fill : values[done + i];
  }
}

template <class T> void Source::copy_to(T* to, std::int64_t begin, std::int64_t count) const {
  values.copy_to(to, begin, count);
  if (mask) mask.fill_where_set(std::numeric_limits<T>::quiet_NaN(), to, begin, count);
}

#define FL_INSTANTIATE(T)                                                         \
  template void Operand::copy_to(T*, std::int64_t, std::int64_t) const;           \
  template void Operand::copy_from(const T*, std::int64_t, std::int64_t) const;   \
  template void Operand::fill_where_set(T, T*, std::int64_t, std::int64_t) const; \
  template void Source::copy_to(T*, std::int64_t, std::int64_t) const;
FL_INSTANTIATE(float)
FL_INSTANTIATE(double)

}  // namespace fusedloss
