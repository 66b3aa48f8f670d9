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
    if (across) {
      panels_[0] = panel_across();
      return;
    }
    for (std::int64_t i = 0; i < area.rows; ++i) panels_[i] = panel_along(i);
  }

  void peak() { sweep(&Sweeps<T>::peak); }
  void gather() { sweep(&Sweeps<T>::gather); }

  // Whether what `gather` stashed is still there after other areas have been loaded.
  bool keeps_stash() const {
    for (std::int64_t i = 0; i < panel_count(); ++i) {
      if (job_.loss.formula->stashes && (job_.overwrites_z || is_staged_[i][0])) return false;
    }
    return true;
  }

  void spread() {
    sweep(&Sweeps<T>::spread);
    for (std::int64_t i = 0; i < panel_count(); ++i) {
      for (int output = 0; output < (job_.hess ? 2 : 1); ++output) {
        const Grid<T> grid = output == 0 ? panels_[i].grad : panels_[i].hess;
        const Matrix& matrix = output == 0 ? job_.grad : job_.hess;
        if (!across_ && state.weight[i] == 0) std::fill_n(grid.data, area_.classes, T(0));
        if (!is_staged_[i][output]) continue;
        if (across_) {
          matrix.write_columns<T>({grid.data, grid.step}, area_, dense_);
        } else {
          matrix.write_row(grid.data, area_.first_row + i, area_);
        }
      }
    }
  }

  static constexpr std::int64_t kMostRowsAlong = kLargestPack;

 private:
  std::int64_t panel_count() const { return across_ ? 1 : area_.rows; }

  void sweep(typename Sweeps<T>::Sweep Sweeps<T>::* which) {
    if (across_) return (kernels_.across.*which)(panels_[0], state);
    for (std::int64_t i = 0; i < area_.rows; ++i) {
      if (state.weight[i] != 0) (kernels_.along.*which)(panels_[i], state);
    }
  }

  // `place(matrix, scratch, is_staged)` finds room for a matrix's cells, and `fetch` reads them in.
  template <class Place, class Fetch>
  Panel<T> make_panel(std::int64_t i, const Place& place, const Fetch& fetch) {
    const auto input = [&](const Matrix& matrix, Scratch<T>& scratch) -> Grid<const T> {
      bool is_staged;
      const Grid<T> grid = place(&matrix, scratch, is_staged);
      if (is_staged) fetch(matrix, grid);
      return {grid.data, grid.step};
    };
    Panel<T> panel;
    panel.z = input(job_.z, z_);
    if (!job_.has_labels) panel.target = input(job_.distributions, target_);
    if (job_.grad) {
      // Staged scores are not needed again, since a rescue reads the array itself.
      panel.stash = panel.grad = place(&job_.grad, z_, is_staged_[i][0]);
      bool unused;
      if (job_.overwrites_z && !is_staged_[i][0]) panel.stash = place(nullptr, stash_, unused);
      if (!across_ && is_staged_[i][0]) panel.stash = panel.grad = place(nullptr, stash_, unused);
    }
    if (job_.hess) panel.hess = place(&job_.hess, hess_, is_staged_[i][1]);
    panel.row = i;
    panel.rows = area_.padded_rows();
    panel.first_class = area_.first_class;
    panel.classes = area_.classes;
    panel.parameters = job_.parameters;
    return panel;
  }

  Panel<T> panel_across() {
    Panel<T> panel = make_panel(
        0,
        [&](const Matrix* matrix, Scratch<T>& scratch, bool& is_staged) {
          const Grid<T> direct = matrix ? matrix->direct_columns<T>(area_) : Grid<T>();
          is_staged = !direct.data;
          return is_staged ? scratch.columns(area_) : direct;
        },
        [&](const Matrix& matrix, Grid<T> to) { matrix.read_columns(to, area_, dense_); });
    panel.upcoming = job_.z.address_of_row(area_.first_row + area_.rows);
    return panel;
  }

  // A row of weight 0 is never read.
  Panel<T> panel_along(std::int64_t i) {
    const std::int64_t row = area_.first_row + i;
    Panel<T> panel = make_panel(
        i,
        [&](const Matrix* matrix, Scratch<T>& scratch, bool& is_staged) {
          T* direct = matrix ? matrix->direct_row<T>(row, area_) : nullptr;
          is_staged = !direct;
          return Grid<T>{
              direct ? direct : scratch.get(area_.rows * area_.classes) + i * area_.classes, 0};
        },
        [&](const Matrix& matrix, Grid<T> to) {
          if (state.weight[i] != 0) matrix.read_row(to.data, row, area_);
        });
    // Without a sweep for the peak to wait for memory, the row itself is what comes next.
    const bool looks_at_next_tile = job_.loss.formula->has_peak && area_.classes == job_.classes;
    panel.upcoming = looks_at_next_tile ? job_.z.address_of_row(row + area_.rows) : nullptr;
    if (!panel.upcoming) panel.upcoming = offset_address(panel.z.data, 1024);
    return panel;
  }

  const RowJob& job_;
  const RowKernels<T>& kernels_;
  Rectangle area_{};
  bool across_ = false;
  Panel<T> panels_[kMostRowsAlong];
  bool is_staged_[kMostRowsAlong][2];  // of the gradient and the Hessian
  Scratch<T> z_, target_, stash_, hess_, dense_;
};

}  // namespace fusedloss
