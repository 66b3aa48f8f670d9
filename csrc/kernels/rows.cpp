// The loops that run a row formula, with lanes across rows or along one row.
#include "kernels/rows.hpp"

#include <cmath>

#include "formulas/catalogue.hpp"
#include "simd/pack.hpp"
#include "simd/sum.hpp"

namespace fusedloss::FL_TARGET {
namespace {

template <template <class, bool> class Loss, class T, bool Indexed> struct RowLoops {
  static constexpr std::size_t kMost = Loss<Pack<T>, Indexed>::most_registers;
  using V = BasicPack < T,
        std::make_index_sequence<kMost<kRegistersPerPack ? kMost : kRegistersPerPack>>;
  using F = Loss<V, Indexed>;
  using State = RowState<T>;

  template <class U> static FL_INLINE U* at(const Grid<U>& grid, std::size_t run, std::size_t i) {
    return grid.data + std::ptrdiff_t(run) * grid.step + i;
  }

  // Each sweep over part of the classes finds its memory cold.
  static FL_INLINE bool is_segment(const Panel<T>& panel) {
    return panel.classes < std::size_t(panel.parameters.classes);
  }
  static constexpr std::size_t kRunsAhead = 8;

  static FL_INLINE void prefetch_upcoming(const Panel<T>& panel, std::size_t run, std::size_t i) {
    V::prefetch_at(panel.upcoming.data, (run * panel.upcoming.step + i) * sizeof(T));
  }

  static FL_INLINE Cell<V, Indexed> cell_at(const Panel<T>& panel, std::size_t run, std::size_t i,
                                            const V& label, const V& offset, const V& base) {
    return {V::load(at(panel.z, run, i)), Indexed ? label : V::load(at(panel.target, run, i)),
            offset, base, label};
  }

  static FL_INLINE const T* factors_from(const Panel<T>& panel, std::size_t k) {
    return panel.parameters.factors(T()) + panel.first_class + k;
  }

  static FL_INLINE Derivatives<V> derivatives_at(const F& formula, const Panel<T>& panel,
                                                 std::size_t run, std::size_t i,
                                                 const Cell<V, Indexed>& cell, const V* slopes) {
    return formula.spread(cell, F::stashes ? V::load(at(panel.stash, run, i)) : V(0.0), slopes);
  }

  // Visits the cells of the pack of rows at `i`, class by class.
  template <class Visit>
  static FL_INLINE void for_each_class(const Panel<T>& panel, const State& state, std::size_t i,
                                       const Visit& visit) {
    const V label = V::load(state.label + i);
    V index = double(panel.first_class);
    for (std::size_t k = 0; k < panel.classes; ++k, index = index + 1.0) {
      Cell<V, Indexed> cell = cell_at(panel, k, i, label, index, 0.0);
      if constexpr (F::has_factors) cell.factor = *factors_from(panel, k);
      visit(k, cell);
    }
  }

  static void peak_across(const Panel<T>& panel, State& state) {
    if constexpr (F::has_peak) {
      const F formula(panel.parameters);
      for (std::size_t i = 0; i < panel.rows; i += V::size) {
        V peak = V::load(state.peak + i), target_peak = V::load(state.label + i);
        for_each_class(panel, state, i, [&](std::size_t k, const auto& cell) FL_INLINE_LAMBDA {
          if (is_segment(panel))
            V::prefetch_at(at(panel.z, k, i), kRunsAhead * panel.z.step * sizeof(T));
          peak = max(peak, formula.candidate(cell));
          if constexpr (F::takes_logits) target_peak = max(target_peak, cell.target);
        });
        peak.store(state.peak + i);
        if constexpr (F::takes_logits) target_peak.store(state.label + i);
      }
    }
  }

  static void gather_across(const Panel<T>& given, State& state) {
    const Panel<T> panel = given;  // a local copy, which no store can alias
    const F formula(panel.parameters);
    for (std::size_t i = 0; i < panel.rows; i += V::size) {
      const V peak = V::load(state.peak + i);
      Gathered<V, RunningSum<V>> row;
      for_each_class(panel, state, i, [&](std::size_t k, const auto& cell) FL_INLINE_LAMBDA {
        prefetch_upcoming(panel, k, i);
        const V stashed = formula.gather(cell, peak, row);
        if (F::stashes && panel.stash.data) {
          V::prefetch_at(at(panel.stash, k, i), kRunsAhead * panel.stash.step * sizeof(T));
          stashed.store(at(panel.stash, k, i));
        }
      });
      if constexpr (F::marks) row.mark.store(state.mark + i);
      unrolled<F::sum_count>([&](auto s) FL_INLINE_LAMBDA {
        (row.sums[s].high + row.sums[s].low).store(state.sums[s] + i);
      });
    }
  }

  static void spread_across(const Panel<T>& given, State& state) {
    const Panel<T> panel = given;
    const F formula(panel.parameters);
    for (std::size_t i = 0; i < panel.rows; i += V::size) {
      const V share = V::load(state.share + i);
      const auto counts = share > 0.0;
      V slopes[kMostSlopes];
      unrolled<F::slope_count>([&](auto s)
                                   FL_INLINE_LAMBDA { slopes[s] = V::load(state.slopes[s] + i); });
      for_each_class(panel, state, i, [&](std::size_t k, const auto& cell) FL_INLINE_LAMBDA {
        if (is_segment(panel))
          V::prefetch_at(at(panel.grad, k, i), kRunsAhead * panel.grad.step * sizeof(T));
        const Derivatives<V> result = derivatives_at(formula, panel, k, i, cell, slopes);
        keep(counts, result.grad).store(at(panel.grad, k, i));
        if (panel.hess.data)
          keep(counts, shaped(result.hess, share, panel.parameters.shaping))
              .store(at(panel.hess, k, i));
      });
    }
  }

  static FL_INLINE Cell<V, Indexed> cell_along(const Panel<T>& panel, const State& state,
                                               std::size_t row, std::size_t k) {
    const V base = double(T(std::int64_t(panel.first_class + k)));
    const V label = state.label[row];
    Cell<V, Indexed> cell =
        cell_at(panel, row, k, Indexed ? label - base : label, V::lane_numbers(), base);
    if constexpr (F::has_factors) cell.factor = V::load(factors_from(panel, k));
    return cell;
  }

  // Visits the whole packs of a row before the class `end`.
  template <class Visit>
  static FL_INLINE void for_each_pack(const Panel<T>& panel, const State& state, std::size_t row,
                                      std::size_t end, const Visit& visit) {
    V base = double(std::int64_t(panel.first_class)), label = V(state.label[row]) - base;
    const V target_peak = state.label[row];
    // Skipping the packs that the label is not in costs a missed branch, which a long row repays.
    const T place = state.label[row] - T(panel.first_class);
    const bool skips = Indexed && end > 8 * V::size && std::abs(place) < T(1 << 30);
    const std::size_t labelled = skips ? std::size_t(std::int64_t(place)) : 0,
                      reach = skips ? V::size : SIZE_MAX;
    for (std::size_t k = 0; k < end;
         k += V::size, base = base + double(V::size), label = label - double(V::size)) {
      Cell<V, Indexed> cell =
          cell_at(panel, row, k, Indexed ? label : target_peak, V::lane_numbers(), base);
      if constexpr (F::has_factors) cell.factor = V::load(factors_from(panel, k));
      cell.may_be_hit = labelled - k < reach;
      visit(k, cell);
    }
  }

  static void peak_along(const Panel<T>& panel, State& state) {
    if constexpr (F::has_peak) {
      const F formula(panel.parameters);
      const std::size_t last = panel.classes - V::size;
      for (std::size_t i = 0; i < panel.rows; ++i) {
        if (state.weight[i] == 0) continue;
        const Cell<V, Indexed> end = cell_along(panel, state, i, last);
        V peak = max(formula.candidate(end), state.peak[i]);
        V target_peak = max(end.target, state.label[i]);
        for_each_pack(panel, state, i, last, [&](std::size_t, const auto& cell) FL_INLINE_LAMBDA {
          peak = max(peak, formula.candidate(cell));
          if constexpr (F::takes_logits) target_peak = max(target_peak, cell.target);
        });
        state.peak[i] = peak.largest();
        if constexpr (F::takes_logits) state.label[i] = target_peak.largest();
      }
    }
  }

  // The last pack may overlap the others. It goes first, with the overlap made padding.
  static void gather_along(const Panel<T>& given, State& state) {
    const Panel<T> panel = given;
    const F formula(panel.parameters);
    const std::size_t last = panel.classes - V::size;
    const auto is_new = V::lane_numbers() >= double((V::size - panel.classes % V::size) % V::size);
    for (std::size_t i = 0; i < panel.rows; ++i) {
      if (state.weight[i] == 0) continue;
      const V peak = state.peak[i];
      Gathered<V, LaneSum<T>> row;
      const auto gather = [&](std::size_t k, const Cell<V, Indexed>& cell) FL_INLINE_LAMBDA {
        prefetch_upcoming(panel, i, k);
        const V stashed = formula.gather(cell, peak, row);
        if (F::stashes && panel.stash.data) {
          V::prefetch_ahead(at(panel.stash, i, k));
          stashed.store(at(panel.stash, i, k));
        }
      };
      Cell<V, Indexed> end = cell_along(panel, state, i, last);
      end.z = select(is_new, end.z, V(F::takes_probabilities ? 0 : kMinusInfinity));
      if (!Indexed)
        end.target = select(is_new, end.target, V(F::takes_logits ? kMinusInfinity : 0));
      end.offset = select(is_new, end.offset, V(kPadding));
      gather(last, end);
      for_each_pack(panel, state, i, last, gather);
      if constexpr (F::marks) state.mark[i] = row.mark.largest();
      unrolled<F::sum_count>([&](auto s)
                                 FL_INLINE_LAMBDA { state.sums[s][i] = T(row.sums[s].total()); });
    }
  }

  // The last pack is computed before those that it overlaps, and stored after them.
  static void spread_along(const Panel<T>& given, State& state) {
    const Panel<T> panel = given;
    const F formula(panel.parameters);
    const std::size_t last = panel.classes - V::size;
    for (std::size_t i = 0; i < panel.rows; ++i) {
      const auto store = [&](std::size_t k, const Derivatives<V>& result) FL_INLINE_LAMBDA {
        result.grad.store(at(panel.grad, i, k));
        if (panel.hess.data)
          shaped(result.hess, V(state.share[i]), panel.parameters.shaping)
              .store(at(panel.hess, i, k));
      };
      if (state.weight[i] == 0) {
        for (std::size_t k = 0; k < last; k += V::size) store(k, {0.0, 0.0});
        store(last, {0.0, 0.0});
        continue;
      }
      V slopes[kMostSlopes];
      unrolled<F::slope_count>([&](auto s) FL_INLINE_LAMBDA { slopes[s] = state.slopes[s][i]; });
      const Derivatives<V> end =
          derivatives_at(formula, panel, i, last, cell_along(panel, state, i, last), slopes);
      for_each_pack(panel, state, i, last, [&](std::size_t k, const auto& cell) FL_INLINE_LAMBDA {
        store(k, derivatives_at(formula, panel, i, k, cell, slopes));
      });
      store(last, end);
    }
  }

  static TileSum finish(State& state, std::size_t rows, RowParameters parameters, double factor) {
    const F formula(parameters);
    LaneSum<T> sum;
    V largest_gap = 0.0;
    for (std::size_t i = 0; i < rows; i += V::size) {
      Gathered<V> row;
      if constexpr (F::marks) row.mark = V::load(state.mark + i);
      unrolled<F::sum_count>([&](auto s)
                                 FL_INLINE_LAMBDA { row.sums[s] = V::load(state.sums[s] + i); });
      const V weight = V::load(state.weight + i), share = weight * factor;
      const RowTerms<V> terms = formula.finish(V::load(state.peak + i), row, share);
      auto is_sound = share >= V::tiny();
      if constexpr (Indexed) {
        const V label = V::load(state.label + i);
        is_sound = is_sound & (label >= 0.0) & (label < parameters.classes) &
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

  static constexpr RowKernels<T> kernels = {V::size,
                                            {peak_across, gather_across, spread_across},
                                            {peak_along, gather_along, spread_along},
                                            finish};
};

}  // namespace

#define FL_TARGET_KINDS(Loss, T)      \
  {RowLoops<Loss, T, false>::kernels, \
   RowLoops<Loss, T, !Loss<Pack<T>, true>::takes_logits>::kernels}
#define FL_KERNELS(Loss) {FL_TARGET_KINDS(Loss, float), FL_TARGET_KINDS(Loss, double)},
extern const MulticlassKernels multiclass_kernels[] = {FL_ROW_FORMULAS(FL_KERNELS)};

}  // namespace fusedloss::FL_TARGET
