// Runs the sweeps of a row formula over one rectangle, staging whatever cannot be used in place.
#pragma once

#include "ops/row_job.hpp"

namespace fusedloss {

// One for each thread. Lanes run across the rows, or else along each.
template <class T> class RowSweeper {
 public:
  RowSweeper(const RowJob& job, const RowKernels<T>& kernels) : job_(job), kernels_(kernels) {}

  RowState<T> state;

  // Later sweeps cover this area. Its first row is the state's first.
  void load(const Rectangle& area, bool across) {
    area_ = area;
    across_ = across;
    panel_.z = input(job_.z, z_);
    if (!job_.has_labels) panel_.target = input(job_.distributions, target_);
    if (job_.grad) {
      // A rescue reads the array itself, so lanes across rows may overwrite staged scores.
      // The stash may too, unless the derivatives need them.
      const Grid<T> grad =
          job_.grad.streams() && area.classes == job_.classes ? Grid<T>() : direct(job_.grad);
      stages_grad_ = !grad.data;
      panel_.grad = stages_grad_ ? staged(across ? z_ : stash_) : grad;
      const bool spares_z =
          stages_grad_ ? across && job_.loss.formula->takes_logits : job_.overwrites_z;
      panel_.stash = spares_z ? staged(stash_) : panel_.grad;
    }
    if (job_.hess) {
      const Grid<T> hess = direct(job_.hess);
      stages_hess_ = !hess.data;
      panel_.hess = stages_hess_ ? staged(hess_) : hess;
    }
    panel_.rows = across ? area.padded_rows() : area.rows;
    panel_.first_class = area.first_class;
    panel_.classes = area.classes;
    panel_.parameters = job_.parameters;
    panel_.upcoming = upcoming();
  }

  void peak() { sweeps().peak(panel_, state); }
  void gather() { sweeps().gather(panel_, state); }

  // Whether what `gather` stashed is still there after other areas have been loaded.
  bool keeps_stash() const {
    return !job_.loss.formula->stashes || !(job_.overwrites_z || stages_grad_);
  }

  void spread() {
    sweeps().spread(panel_, state);
    if (stages_grad_) write(job_.grad, panel_.grad);
    if (stages_hess_) write(job_.hess, panel_.hess);
  }

 private:
  const Sweeps<T>& sweeps() const { return across_ ? kernels_.across : kernels_.along; }

  Grid<T> direct(const Matrix& matrix) const {
    return across_ ? matrix.direct_columns<T>(area_) : matrix.direct_rows<T>(area_);
  }

  Grid<T> staged(Buffer<T>& scratch) const {
    return across_ ? room_for_columns(scratch, area_)
                   : Grid<T>{scratch.at_least(area_.rows * area_.classes), area_.classes};
  }

  Grid<const T> input(const Matrix& matrix, Buffer<T>& scratch) {
    Grid<T> grid = direct(matrix);
    if (!grid.data) {
      grid = staged(scratch);
      if (across_) matrix.read_columns(grid, area_, dense_);
      for (std::int64_t i = 0; i < area_.rows && !across_; ++i) {
        if (state.weight[i] != 0)
          matrix.read_row(grid.data + i * grid.step, area_.first_row + i, area_);
      }
    }
    return {grid.data, grid.step};
  }

  void write(const Matrix& matrix, Grid<T> grid) {
    if (across_) return matrix.write_columns<T>({grid.data, grid.step}, area_, dense_);
    for (std::int64_t i = 0; i < area_.rows; ++i)
      matrix.write_row(grid.data + i * grid.step, area_.first_row + i, area_);
  }

  // Gathering has the most arithmetic, so it fetches the area that will be loaded next.
  Grid<const T> upcoming() const {
    const bool is_whole = area_.classes == job_.classes;
    const auto later = [&](std::int64_t items) {
      return Grid<const T>{static_cast<const T*>(offset_address(panel_.z.data, items * sizeof(T))),
                           panel_.z.step};
    };
    if (across_ && job_.z.is_class_major())
      return later(is_whole ? area_.rows : area_.classes * panel_.z.step);
    const void* next_rows = job_.z.address_of_row(area_.first_row + area_.rows);
    if (next_rows && is_whole && (across_ || job_.loss.formula->has_peak)) {
      return {static_cast<const T*>(next_rows), across_ ? area_.rows : area_.classes};
    }
    return later(1024 / sizeof(T));
  }

  const RowJob& job_;
  const RowKernels<T>& kernels_;
  Rectangle area_{};
  Panel<T> panel_;
  bool across_ = false, stages_grad_ = false, stages_hess_ = false;
  Buffer<T> z_, target_, stash_, hess_, dense_;
};

}  // namespace fusedloss
