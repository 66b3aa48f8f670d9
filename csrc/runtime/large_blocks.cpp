#include "runtime/large_blocks.hpp"

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <new>

#if __has_include(<sys/mman.h>)
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#endif
#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes)
#endif

namespace fusedloss {
namespace {

constexpr int kMostKeptBlocks = 8;
constexpr std::size_t kMostKeptBytes = 512 << 20;
// A block starts half a page into its region. malloc's large arrays start near the start of a page,
// and a load waits for any recent store to the same place in another page.
constexpr std::size_t kLead = 2048;

struct Region {
  char* start = nullptr;
  std::size_t bytes = 0;
};

// At the start of a region that is in use.
struct Header {
  Region region;
  std::size_t block_bytes;
};

#if defined(MADV_FREE)
constexpr std::size_t kHugePage = 2 << 20;

// Aligned for huge pages, which spare it most of its page faults and TLB misses.
Region map(std::size_t bytes) {
  const std::size_t page = sysconf(_SC_PAGESIZE);
  bytes = (bytes + page - 1) / page * page;
  void* mapped =
      mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return {};
  const std::size_t skipped = -reinterpret_cast<std::uintptr_t>(mapped) % kHugePage;
  char* start = static_cast<char*>(mapped) + skipped;
  if (skipped) munmap(mapped, skipped);
  munmap(start + bytes, kHugePage - skipped);
#if defined(MADV_HUGEPAGE)
  madvise(start, bytes, MADV_HUGEPAGE);
#endif
  return {start, bytes};
}

void unmap(Region region) {
  ASAN_UNPOISON_MEMORY_REGION(region.start, region.bytes);
  munmap(region.start, region.bytes);
}

// False if the system could not take it back: these limits count free pages too, and madvise
// refuses locked ones. The small pages at the end are left out, as each costs more than a huge one.
bool mark_free(Region region) {
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) return false;
  }
  return madvise(region.start, region.bytes / kHugePage * kHugePage, MADV_FREE) == 0;
}
#else
constexpr std::align_val_t kAlignment{64};
Region map(std::size_t bytes) {
  return {static_cast<char*>(::operator new(bytes, kAlignment, std::nothrow)), bytes};
}
void unmap(Region region) { ::operator delete(region.start, kAlignment); }
bool mark_free(Region) { return false; }
#endif

// Nothing waits for its lock, since a fork may have left that with a thread which no longer exists.
class Pool {
 public:
  Region take(std::size_t bytes) {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return {};
    for (int i = count_ - 1; i >= 0; --i) {
      if (kept_[i].bytes >= bytes && kept_[i].bytes - bytes <= bytes / 4) return remove(i);
    }
    return {};
  }

  bool keep(Region region) {
    if (region.bytes < kLeastLargeBlock || region.bytes > kMostKeptBytes) return false;
    if (!mark_free(region)) return clear(), false;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return false;
    while (count_ == kMostKeptBlocks || bytes_ + region.bytes > kMostKeptBytes) unmap(remove(0));
    kept_[count_++] = region;
    bytes_ += region.bytes;
    return true;
  }

  void clear() {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    while (lock && count_ > 0) unmap(remove(0));
  }

 private:
  Region remove(int i) {
    const Region region = kept_[i];
    std::copy(kept_ + i + 1, kept_ + count_--, kept_ + i);
    bytes_ -= region.bytes;
    return region;
  }

  std::mutex mutex_;
  Region kept_[kMostKeptBlocks];  // oldest first
  int count_ = 0;
  std::size_t bytes_ = 0;
};

// It is never destroyed, since an array may outlive this library's static objects.
Pool& pool = *new Pool;

const Header& header_of(const void* block) {
  return *reinterpret_cast<const Header*>(static_cast<const char*>(block) - kLead);
}

}  // namespace

void* take_block(std::size_t bytes) {
  if (bytes > PTRDIFF_MAX) return nullptr;
  Region region = pool.take(kLead + bytes);
  if (!region.start) region = map(kLead + bytes);
  if (!region.start) {
    pool.clear();
    region = map(kLead + bytes);
  }
  if (!region.start) return nullptr;
  ASAN_POISON_MEMORY_REGION(region.start, region.bytes);
  ASAN_UNPOISON_MEMORY_REGION(region.start, sizeof(Header));
  ASAN_UNPOISON_MEMORY_REGION(region.start + kLead, bytes);
  new (region.start) Header{region, bytes};
  return region.start + kLead;
}

void release_block(void* block) {
  if (!block) return;
  const Region region = header_of(block).region;
  ASAN_POISON_MEMORY_REGION(region.start, region.bytes);
  if (!pool.keep(region)) unmap(region);
}

std::size_t size_of_block(const void* block) { return header_of(block).block_bytes; }

}  // namespace fusedloss
