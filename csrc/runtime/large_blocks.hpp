// Large blocks of memory, of which the last few released are kept for reuse. Fresh pages cost more
// than most formulas do. The system may take a kept block's pages back whenever it needs them.
#pragma once

#include <cstddef>

namespace fusedloss {

// A smaller one would gain nothing from huge pages, and is not kept.
constexpr std::size_t kLeastLargeBlock = 4 << 20;

// Aligned to a cache line, and not initialised. Null if there is no memory.
void* take_block(std::size_t bytes);
// For null, it does nothing.
void release_block(void* block);

// What `take_block` was asked for.
std::size_t size_of_block(const void* block);

}  // namespace fusedloss
