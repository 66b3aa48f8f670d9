// The least and the greatest number of an array, rounded to float64. Both are NaN if any number is.
#pragma once

#include <mutex>
#include <utility>

#include "arrays/operand.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/interrupts.hpp"
#include "runtime/threads.hpp"

namespace fusedloss {

inline std::pair<double, double> find_ends(const View& numbers) {
  const Target& target = current_target();
  const Operand source(numbers, Traversal(numbers), target);
  std::pair ends(HUGE_VAL, -HUGE_VAL);
  bool has_nan = false;
  std::mutex merging;
  run_ranges(numbers.size(), threads_for(numbers.size()), [&](std::int64_t at, std::int64_t end) {
    constexpr std::int64_t kPiece = 1024;
    const FloatMode mode;
    alignas(64) double staged[kPiece + kLargestPack];
    double own[] = {HUGE_VAL, -HUGE_VAL};
    bool are_numbers = true;
    for (; at < end; at += kPiece) {
      const std::int64_t count = std::min(kPiece, end - at);
      const double* direct = source.direct<double>(at);
      const std::int64_t whole = direct ? count - count % kLargestPack : 0, rest = count - whole;
      if (whole) are_numbers &= target.scans.cover(direct, whole, own);
      if (rest) {
        source.copy_to(staged, at + whole, rest);
        std::fill_n(staged + rest, kLargestPack, staged[0]);
        are_numbers &= target.scans.cover(staged, rest, own);
      }
      note_work(count);
    }
    const std::lock_guard lock(merging);
    ends = {std::min(ends.first, own[0]), std::max(ends.second, own[1])};
    has_nan |= !are_numbers;
  });
  return has_nan ? std::pair<double, double>(NAN, NAN) : ends;
}

}  // namespace fusedloss
