// Aligned memory that is not initialised.
#pragma once

#include <cstddef>
#include <memory>
#include <new>

#if defined(__linux__)
#include <sys/mman.h>
#endif

namespace fusedloss {

template <class T> class Buffer {
 public:
  Buffer() = default;
  // Large buffers ask for huge pages, which spare random access most of its TLB misses.
  explicit Buffer(std::size_t count) : count_(count) {
    const std::size_t bytes = count * sizeof(T), alignment = bytes < 2 * kHugePage ? 64 : kHugePage;
    items_ = {static_cast<T*>(::operator new(bytes, std::align_val_t(alignment))), {alignment}};
#if defined(MADV_HUGEPAGE)
    if (alignment == kHugePage) madvise(items_.get(), bytes, MADV_HUGEPAGE);
#endif
  }

  T* get() const { return items_.get(); }
  // For memory that is reused. What it held is lost if it has to grow.
  T* at_least(std::size_t count) {
    if (count > count_) *this = Buffer(count);
    return get();
  }
  T& operator[](std::size_t i) const { return items_.get()[i]; }

 private:
  static constexpr std::size_t kHugePage = 2 << 20;
  struct Release {
    std::size_t alignment;
    void operator()(T* items) const { ::operator delete(items, std::align_val_t(alignment)); }
  };
  std::unique_ptr<T, Release> items_;
  std::size_t count_ = 0;
};

}  // namespace fusedloss
