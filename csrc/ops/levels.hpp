// A parameter that differs along the last axis of the predictions, as several quantiles do.
#pragma once

#include <algorithm>
#include <vector>

#include "arrays/view.hpp"

namespace fusedloss {

class Levels {
 public:
  static constexpr std::int64_t kLongestRead = 2048;

  Levels() = default;
  // The values are repeated, so that a read in C order is only a pointer.
  explicit Levels(const std::vector<double>& values) : count_(values.size()) {
    for (std::int64_t i = 0; count_ > 0 && i < count_ + kLongestRead; ++i)
      wide_.push_back(values[i % count_]);
    single_.assign(wide_.begin(), wide_.end());
  }

  std::int64_t count() const { return count_; }

  // The level of each element that the traversal visits from `begin` on. Null if there are none.
  template <class T>
  const T* read(const Traversal& traversal, T* scratch, std::int64_t begin,
                std::int64_t count) const {
    if (count_ == 0) return nullptr;
    std::int64_t run = 1;
    for (int k = 0; traversal.axis(k) != traversal.rank() - 1; ++k) run *= traversal.extent(k);
    if (run == 1) return repeated(T()) + begin % count_;
    for (std::int64_t done = 0, part; done < count; done += part) {
      part = std::min(count - done, run - (begin + done) % run);
      std::fill_n(scratch + done, part, repeated(T())[(begin + done) / run % count_]);
    }
    return scratch;
  }

 private:
  const float* repeated(float) const { return single_.data(); }
  const double* repeated(double) const { return wide_.data(); }

  std::int64_t count_ = 0;
  std::vector<float> single_;
  std::vector<double> wide_;
};

}  // namespace fusedloss
