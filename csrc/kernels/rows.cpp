// The loops that run a row formula, with lanes across rows or along one row.
#include "kernels/rows.hpp"

#include "losses/catalogue.hpp"
#include "simd/pack.hpp"
#include "simd/sum.hpp"

namespace fusedloss::FL_TARGET {
namespace {

// Calls `run` with each constant below Count, so that arrays of packs stay in registers.
template <int Count, class Run> FL_INLINE void unrolled(const Run& run) {
  if constexpr (Count > 0) {
    unrolled<Count - 1>(run);
    run(std::integral_constant<int, Count - 1>());
  }
}

template <template <class, bool> class Loss, class T, bool Indexed> struct RowLoops {
  using V = Pack<T>;
  using F = Loss<V, Indexed>;
  using Running = Gathered<V, RunningSum<V>>;
  using State = RowState<T>;

  template <class U> static FL_INLINE U* at(const Grid<U>& grid, std::size_t run, std::size_t i) {
    return grid.data + std::ptrdiff_t(run) * grid.step + i;
  }

  static FL_INLINE Cell<V, Indexed> cell_at(const Panel<T>& panel, std::size_t run, std::size_t i,
                                            const V& label, const V& index) {
    return {V::load(at(panel.z, run, i)), Indexed ? label : V::load(at(panel.target, run, i)),
            index};
  }

  static FL_INLINE Derivatives<V> derivatives_at(const F& formula, const Panel<T>& panel,
                                                 std::size_t run, std::size_t i, const V& label,
                                                 const V& index, const V* slopes) {
    const V stashed = F::stashes ? V::load(at(panel.stash, run, i)) : V(0.0);
    return formula.spread(cell_at(panel, run, i, label, index), stashed, slopes);
  }

  static void peak_across(const Panel<T>& given, State& state) {
    if constexpr (F::has_peak) {
      const Panel<T> panel = given;  // a local copy, which no store can alias
      const F formula(panel.parameters);
      for (std::size_t i = 0; i < panel.rows; i += V::size) {
        const V label = V::load(state.label + i);
        V peak = V::load(state.peak + i), index = double(panel.first_class);
        for (std::size_t k = 0; k < panel.classes; ++k, index = index + 1.0) {
          if (!panel.upcoming) V::prefetch_at(at(panel.z, k, i), kLargestPack * sizeof(T));
          peak = max(peak, formula.candidate(cell_at(panel, k, i, label, index)));
        }
        peak.store(state.peak + i);
      }
    }
  }

  static void gather_across(const Panel<T>& given, State& state) {
    const Panel<T> panel = given;
    const F formula(panel.parameters);
    for (std::size_t i = 0; i < panel.rows; i += V::size) {
      const V label = V::load(state.label + i), peak = V::load(state.peak + i);
      V index = double(panel.first_class);
      Running row;
      for (std::size_t k = 0; k < panel.classes; ++k, index = index + 1.0) {
        if (panel.upcoming) {
          V::prefetch_at(panel.upcoming, (i * panel.classes + k * V::size) * sizeof(T));
        } else {
          V::prefetch_at(at(panel.z, k, i), kLargestPack * sizeof(T));
        }
        const V stashed = formula.gather(cell_at(panel, k, i, label, index), peak, row);
        if (F::stashes && panel.stash.data) stashed.store(at(panel.stash, k, i));
      }
      row.mark.store(state.mark + i);
      unrolled<F::sum_count>([&](auto s) FL_INLINE_LAMBDA {
        (row.sums[s].high + row.sums[s].low).store(state.sums[s] + i);
      });
    }
  }

  static void spread_across(const Panel<T>& given, State& state) {
    const Panel<T> panel = given;
    const F formula(panel.parameters);
    for (std::size_t i = 0; i < panel.rows; i += V::size) {
      const V label = V::load(state.label + i);
      const auto counts = V::load(state.share + i) > 0.0;
      V slopes[kMostSlopes], index = double(panel.first_class);
      unrolled<F::slope_count>([&](auto s)
                                   FL_INLINE_LAMBDA { slopes[s] = V::load(state.slopes[s] + i); });
      for (std::size_t k = 0; k < panel.classes; ++k, index = index + 1.0) {
        if (!panel.upcoming) V::prefetch_at(at(panel.grad, k, i), kLargestPack * sizeof(T));
        const Derivatives<V> result = derivatives_at(formula, panel, k, i, label, index, slopes);
        keep(counts, result.grad).store(at(panel.grad, k, i));
        if (panel.hess.data) keep(counts, result.hess).store(at(panel.hess, k, i));
      }
    }
  }

  // Visits whole packs, but first a ragged end: as the last pack, with the overlap made padding.
  template <class Visit>
  static FL_INLINE void for_each_pack(const Panel<T>& panel, const State& state,
                                      const Visit& visit) {
    const V label = state.label[panel.row];
    const std::size_t whole = panel.classes - panel.classes % V::size;
    V index = V::lane_numbers() + double(panel.first_class);
    if (whole < panel.classes) {
      const std::size_t last = panel.classes - V::size;
      const auto is_new = V::lane_numbers() >= double(whole - last);
      const Cell<V, Indexed> cell = cell_at(panel, 0, last, label, index + double(last));
      visit(last,
            {select(is_new, cell.z, V(F::takes_probabilities ? 0 : kMinusInfinity)),
             Indexed ? label : keep(is_new, cell.target), select(is_new, cell.index, V(-1.0))});
    }
    for (std::size_t k = 0; k < whole; k += V::size, index = index + double(V::size)) {
      visit(k, cell_at(panel, 0, k, label, index));
    }
  }

  static void peak_along(const Panel<T>& panel, State& state) {
    if constexpr (F::has_peak) {
      const F formula(panel.parameters);
      V peak = state.peak[panel.row];
      for_each_pack(panel, state,
                    [&](std::size_t k, const Cell<V, Indexed>& cell) FL_INLINE_LAMBDA {
                      V::prefetch_ahead(panel.z.data + k);
                      peak = max(peak, formula.candidate(cell));
                    });
      state.peak[panel.row] = peak.largest();
    }
  }

  static void gather_along(const Panel<T>& given, State& state) {
    const Panel<T> panel = given;
    const F formula(panel.parameters);
    const V peak = state.peak[panel.row];
    Running row;
    for_each_pack(panel, state, [&](std::size_t k, const Cell<V, Indexed>& cell) FL_INLINE_LAMBDA {
      V::prefetch_at(panel.upcoming, k * sizeof(T));
      const V stashed = formula.gather(cell, peak, row);
      if (F::stashes && panel.stash.data) {
        V::prefetch_ahead(panel.stash.data + k);
        stashed.store(panel.stash.data + k);
      }
    });
    state.mark[panel.row] = row.mark.largest();
    unrolled<F::sum_count>([&](auto s) FL_INLINE_LAMBDA {
      state.sums[s][panel.row] = T(LaneSum<T>(row.sums[s].high, row.sums[s].low).total());
    });
  }

  // The last pack may overlap the others, so it is computed before them and stored after.
  static void spread_along(const Panel<T>& given, State& state) {
    const Panel<T> panel = given;
    const F formula(panel.parameters);
    const V label = state.label[panel.row];
    V slopes[kMostSlopes], index = V::lane_numbers() + double(panel.first_class);
    unrolled<F::slope_count>([&](auto s)
                                 FL_INLINE_LAMBDA { slopes[s] = state.slopes[s][panel.row]; });
    const auto store = [&](const Derivatives<V>& result, std::size_t k) FL_INLINE_LAMBDA {
      result.grad.store(panel.grad.data + k);
      if (panel.hess.data) result.hess.store(panel.hess.data + k);
    };
    const std::size_t last = panel.classes - V::size;
    const Derivatives<V> end =
        derivatives_at(formula, panel, 0, last, label, index + double(last), slopes);
    for (std::size_t k = 0; k < last; k += V::size, index = index + double(V::size)) {
      store(derivatives_at(formula, panel, 0, k, label, index, slopes), k);
    }
    store(end, last);
  }

  static TileSum finish(State& state, std::size_t rows, Parameters parameters, double factor) {
    const F formula(parameters);
    LaneSum<T> sum;
    V largest_gap = 0.0;
    for (std::size_t i = 0; i < rows; i += V::size) {
      Gathered<V> row;
      row.mark = V::load(state.mark + i);
      unrolled<F::sum_count>([&](auto s)
                                 FL_INLINE_LAMBDA { row.sums[s] = V::load(state.sums[s] + i); });
      const V weight = V::load(state.weight + i), share = weight * factor;
      const RowTerms<V> terms = formula.finish(V::load(state.peak + i), row, share);
      auto is_sound = share >= V::tiny();
      if constexpr (Indexed) {
        const V label = V::load(state.label + i);
        is_sound = is_sound & (label >= 0.0) & (label < parameters.second) &
                   (nearest_integer(label) == label);
      }
      const auto left_out = weight == 0.0;
      const V value = select(left_out, V(0.0), trust_if(is_sound, terms.value * weight));
      sum.add(value);
      value.store(state.value + i);
      share.store(state.share + i);
      unrolled<F::slope_count>(
          [&](auto s) FL_INLINE_LAMBDA { terms.slopes[s].store(state.slopes[s] + i); });
      largest_gap = max(largest_gap, select(left_out, V(0.0), terms.sum_gap));
    }
    return {sum.total(), largest_gap.largest()};
  }

  static constexpr RowKernels<T> kernels = {{peak_across, gather_across, spread_across},
                                            {peak_along, gather_along, spread_along},
                                            finish};
};

}  // namespace

#define FL_TARGET_KINDS(Loss, T) \
  {RowLoops<Loss, T, false>::kernels, RowLoops<Loss, T, true>::kernels}
#define FL_KERNELS(Loss) {FL_TARGET_KINDS(Loss, float), FL_TARGET_KINDS(Loss, double)},
extern const MulticlassKernels multiclass_kernels[] = {FL_ROW_FORMULAS(FL_KERNELS)};

}  // namespace fusedloss::FL_TARGET
