#include "boosting/leaves.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <stdexcept>

#include "runtime/float_mode.hpp"
#include "runtime/interrupts.hpp"

namespace fusedloss {
namespace {

template <class T> double score_at(const View& scores, std::int64_t i) {
  T score;
  std::memcpy(&score, scores.data + i * scores.strides[0], sizeof score);
  return score;
}

// Sizes order as their bits do, with NaN on top.
std::uint64_t bits_of_size(double x) {
  std::uint64_t bits;
  std::memcpy(&bits, &x, sizeof bits);
  return bits << 1 >> 1;
}

template <class T> double largest_score(const HostScores& host) {
  std::uint64_t bits = bits_of_size(0x1p-100);
  for_steps(0, host.now.size(), [&](std::int64_t i) {
    bits = std::max(bits,
                    std::max(bits_of_size(score_at<T>(host.now, i)), bits_of_size(host.seen[i])));
  });
  double size;
  std::memcpy(&size, &bits, sizeof size);
  return size;
}

struct Cell {
  std::int64_t key, rows;
  double move, gradient_sum;
};

class Cells {
 public:
  std::vector<Cell> all;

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
    all.push_back({key, 0, move, 0});
    // A table this empty seldom makes a lookup branch.
    const bool grows = 16 * all.size() > slots_.size();
    if (grows) slots_.assign(2 * slots_.size(), {}), mask_ = slots_.size() - 1;
    for (std::int32_t k = grows ? 0 : index; k <= index; ++k) slot_of(all[k].key) = {all[k].key, k};
    return index;
  }

  std::size_t mask_ = 1023;
  std::vector<Slot> slots_ = std::vector<Slot>(mask_ + 1);
};

template <class T> Leaves find(const HostScores& host, const float* gradient) {
  const double size = largest_score<T>(host);
  if (!(size < 1e300)) throw std::domain_error("the booster's scores are no longer finite");
  // The moves of one leaf differ by under a cell's width, so they fall in one cell or two adjacent.
  const double width = size * std::max<double>(2 * std::numeric_limits<T>::epsilon(), 0x1p-46);
  const double per_width = 1 / width;
  constexpr double kMiddleKey = 0x1p48;

  Leaves leaves;
  leaves.cell_of_row = Buffer<std::int32_t>(host.now.size());
  Cells cells;
  for_steps(0, host.now.size(), [&](std::int64_t i) {
    const double score = score_at<T>(host.now, i), move = score - host.seen[i];
    const std::int32_t index = cells.index_of(std::int64_t(move * per_width + kMiddleKey), move);
    host.seen[i] = score;
    leaves.cell_of_row[i] = index;
    ++cells.all[index].rows;
    cells.all[index].gradient_sum += gradient[i];
  });

  std::vector<std::int32_t> order(cells.all.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](int a, int b) { return cells.all[a].key < cells.all[b].key; });
  leaves.leaf_of_cell.resize(order.size());
  leaves.starts = {0};
  const Cell* last = nullptr;
  for (const std::int32_t index : order) {
    const Cell& cell = cells.all[index];
    if (!last || cell.key > last->key + 1) {
      if (last) leaves.edges.push_back(((last->key + 1 + cell.key) / 2.0 - kMiddleKey) * width);
      leaves.moves.push_back(cell.move);
      leaves.gradient_sums.push_back(0);
      leaves.starts.push_back(leaves.starts.back());
    }
    leaves.leaf_of_cell[index] = leaves.moves.size() - 1;
    leaves.gradient_sums.back() += cell.gradient_sum;
    leaves.starts.back() += cell.rows;
    last = &cell;
  }
  return leaves;
}

template <class T>
void follow(const HostScores& host, const double* edges, const double* steps, std::int64_t leaves,
            double* scores) {
  for_steps(0, host.now.size(), [&](std::int64_t i) {
    const double score = score_at<T>(host.now, i), move = score - host.seen[i];
    // A bisection with no branch on the move, which std::upper_bound would mispredict.
    std::int64_t leaf = 0;
    for (std::int64_t left = leaves; left > 1; left -= left / 2)
      leaf += (move > edges[leaf + left / 2 - 1]) * (left / 2);
    host.seen[i] = score;
    scores[i] += steps[leaf];
  });
}

}  // namespace

Leaves find_leaves(const HostScores& host, const float* gradient) {
  const FloatMode mode;
  return (host.now.dtype == kFloat32 ? find<float> : find<double>)(host, gradient);
}

void follow_leaves(const HostScores& host, const double* edges, const double* steps,
                   std::int64_t leaves, double* scores) {
  (host.now.dtype == kFloat32 ? follow<float> : follow<double>)(host, edges, steps, leaves, scores);
}

}  // namespace fusedloss
