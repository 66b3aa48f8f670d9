#include "boosting/leaves.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

#include "arrays/ends.hpp"
#include "arrays/operand.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/interrupts.hpp"

namespace fusedloss {
namespace {

constexpr std::int64_t kBlock = 512;
// That of a move of 0. No move is over twice the largest score, so all keys are positive.
constexpr double kMiddleKey = 0x1p48;

// Calls `use(first, count, scores)` for each block, in float64.
template <class Use> void with_scores(const View& now, const Use& use) {
  const Traversal traversal(now);
  const Source source({now, {}}, traversal, current_target());
  alignas(64) double scratch[kBlock];
  for (std::int64_t first = 0; first < now.size(); first += kBlock) {
    const std::int64_t count = std::min(kBlock, now.size() - first);
    use(first, count, source.read(scratch, first, count));
    note_work(count);
  }
}

double largest_size(const View& scores) {
  const auto [lowest, highest] = find_ends(scores);
  if (!(lowest > -1e300 && highest < 1e300))
    throw std::domain_error("the booster's scores are no longer finite");
  return std::max(-lowest, highest);
}

struct MoveCell {
  std::int64_t key, rows;
  double move;
};

class Cells {
 public:
  std::vector<MoveCell> all;

  std::int32_t index_of(std::int64_t key, double move) {
    const Slot& slot = slot_of(key);
    return slot.key == key ? slot.index : add(key, move);
  }

 private:
  struct Slot {
    std::int64_t key;  // never 0, unless it is free
    std::int32_t index;
  };

  Slot& slot_of(std::int64_t key) {
    std::size_t place = std::uint64_t(key) * 0x9e3779b97f4a7c15 >> 32;
    while (slots_[place &= mask_].key != key && slots_[place].key != 0) ++place;
    return slots_[place];
  }

  [[gnu::noinline]] std::int32_t add(std::int64_t key, double move) {
    const std::int32_t index = all.size();
    all.push_back({key, 0, move});
    // A table this empty seldom makes a lookup branch.
    const bool grows = 32 * all.size() > slots_.size();
    if (grows) slots_.assign(2 * slots_.size(), {}), mask_ = slots_.size() - 1;
    for (std::int32_t k = grows ? 0 : index; k <= index; ++k) slot_of(all[k].key) = {all[k].key, k};
    return index;
  }

  std::size_t mask_ = 2047;
  std::vector<Slot> slots_ = std::vector<Slot>(mask_ + 1);
};

// Each step has its own loop over a block: a store to a cell that is still being looked up would
// hold up the loads of later rows.
std::vector<MoveCell> sort_into_cells(const HostScores& host, double width,
                                      std::int32_t* cell_of_row) {
  Cells cells;
  with_scores(host.now, [&](std::int64_t first, std::int64_t count, const double* scores) {
    const double per_width = 1 / width;
    double moves[kBlock], *seen = host.seen() + first;
    std::int32_t* indices = cell_of_row + first;
    for (std::int64_t i = 0; i < count; ++i) moves[i] = scores[i] - seen[i];
    std::copy_n(scores, count, seen);
    for (std::int64_t i = 0; i < count; ++i)
      indices[i] = cells.index_of(std::int64_t(moves[i] * per_width + kMiddleKey), moves[i]);
    MoveCell* all = cells.all.data();
    for (std::int64_t i = 0; i < count; ++i) ++all[indices[i]].rows;
  });
  return std::move(cells.all);
}

}  // namespace

Leaves find_leaves(const HostScores& host) {
  const FloatMode mode;
  const double size = std::max({largest_size(host.now), largest_size(host.before), 0x1p-100});
  // The moves of one leaf differ by under a cell's width, so they fall in one cell or two adjacent.
  const double width = size * (host.now.dtype == kFloat32 ? 0x1p-22 : 0x1p-46);

  Leaves leaves;
  leaves.cell_of_row = Buffer<std::int32_t>(host.now.size());
  const std::vector<MoveCell> cells = sort_into_cells(host, width, leaves.cell_of_row.get());
  std::vector<std::int32_t> order(cells.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](int a, int b) { return cells[a].key < cells[b].key; });
  leaves.cells.resize(cells.size());
  leaves.starts = {0};
  const MoveCell* last = nullptr;
  for (const std::int32_t index : order) {
    const MoveCell& cell = cells[index];
    if (!last || cell.key > last->key + 1) {
      if (last) leaves.edges.push_back(((last->key + 1 + cell.key) / 2.0 - kMiddleKey) * width);
      leaves.moves.push_back(cell.move);
      leaves.starts.push_back(leaves.starts.back());
    }
    leaves.cells[index] = {std::int64_t(leaves.edges.size()), leaves.starts.back()};
    leaves.starts.back() += cell.rows;
    last = &cell;
  }
  return leaves;
}

void follow_leaves(const HostScores& host, const double* edges, const double* steps,
                   std::int64_t leaves, double* own_scores) {
  with_scores(host.now, [&](std::int64_t first, std::int64_t count, const double* scores) {
    double* seen = host.seen() + first;
    for (std::int64_t i = 0; i < count; ++i) {
      // A bisection with no branch on the move, which std::upper_bound would mispredict.
      const double move = scores[i] - seen[i];
      std::int64_t leaf = 0;
      for (std::int64_t left = leaves; left > 1; left -= left / 2)
        leaf += (move > edges[leaf + left / 2 - 1]) * (left / 2);
      own_scores[first + i] += steps[leaf];
    }
    std::copy_n(scores, count, seen);
  });
}

}  // namespace fusedloss
