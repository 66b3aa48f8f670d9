// Aligned memory that is not initialised.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

#include "runtime/large_blocks.hpp"

namespace fusedloss {

template <class T> class Buffer {
 public:
  Buffer() = default;
  // Aligning by hand takes a quarter of the time of asking for it.
  explicit Buffer(std::size_t count) : count_(count) {
    const std::size_t bytes = count * sizeof(T);
    const bool is_large = bytes >= kLeastLargeBlock;
    memory_ = {is_large ? take_block(bytes) : ::operator new(bytes + kLine - 1), {is_large}};
    if (!memory_) throw std::bad_alloc();
    const auto address = reinterpret_cast<std::uintptr_t>(memory_.get());
    items_ = reinterpret_cast<T*>((address + kLine - 1) / kLine * kLine);
  }

  T* get() const { return items_; }
  // For memory that is reused. What it held is lost if it has to grow.
  T* at_least(std::size_t count) {
    if (count > count_) *this = Buffer(count);
    return get();
  }
  T& operator[](std::size_t i) const { return items_[i]; }

 private:
  static constexpr std::uintptr_t kLine = 64;
  struct Release {
    bool is_large;
    void operator()(void* memory) const {
      is_large ? release_block(memory) : ::operator delete(memory);
    }
  };
  std::unique_ptr<void, Release> memory_;
  T* items_ = nullptr;
  std::size_t count_ = 0;
};

}  // namespace fusedloss
