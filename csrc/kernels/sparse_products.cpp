#include "kernels/products.hpp"
#include "simd/pack.hpp"

namespace fusedloss::FL_TARGET {
namespace {

using V = Pack<double>;
constexpr std::int64_t kPiece = 512;

// Some consecutive entries. Loops over a whole piece need no branch for the end of each run, which
// could not be predicted.
template <class T, class Index> class Piece {
 public:
  FL_INLINE explicit Piece(const SparseRuns& runs)
      : runs_(runs), to_(runs.count ? runs.begin[0] : 0) {}

  // Moves on to the next piece, if there is one. It ends where the runs leave a gap.
  FL_INLINE bool next() {
    first_run_ = end_run_ > 0 && runs_.end[end_run_ - 1] > to_ ? end_run_ - 1 : end_run_;
    if (first_run_ == runs_.count) return false;
    from_ = first_run_ < end_run_ ? to_ : runs_.begin[first_run_];
    std::int64_t reach = runs_.end[first_run_];
    for (end_run_ = first_run_ + 1; end_run_ < runs_.count && reach < from_ + kPiece &&
                                    runs_.begin[end_run_] == reach && runs_.end[end_run_] >= reach;)
      reach = runs_.end[end_run_++];
    to_ = reach < from_ ? from_ : reach < from_ + kPiece ? reach : from_ + kPiece;
    size = to_ - from_;
    has_gaps_ = end_run_ + kRunsAhead < runs_.count && reach == to_ && runs_.begin[end_run_] != to_;
    if (has_gaps_) fetch(end_run_ + kRunsAhead);
    values = static_cast<const T*>(runs_.values) + from_;
    const Index* __restrict given = static_cast<const Index*>(runs_.indices) + from_;
    const Offset first = Offset(runs_.first), last = Offset(runs_.length - 1);
    const std::int64_t count = size;
    for (std::int64_t e = 0; e < count; ++e) {
      const Offset offset = Offset(given[e]) - first;
      index[e] = offset < last ? offset : last;
    }
    return true;
  }

  // Calls `visit(run, begin, end)` with places in this piece.
  template <class Visit> FL_INLINE void for_each_run(const Visit& visit) const {
    const auto place = [&](std::int64_t entry) FL_INLINE_LAMBDA {
      return entry < from_ ? 0 : entry < to_ ? entry - from_ : size;
    };
    for (std::size_t i = first_run_; i < end_run_; ++i)
      visit(i, place(runs_.begin[i]), place(runs_.end[i]));
  }

  // Calls `visit(e)` for each entry, and asks for those of a later piece meanwhile.
  template <class Visit> FL_INLINE void for_each_entry(const Visit& visit) const {
    const std::int64_t count = size, later = has_gaps_ ? from_ : to_;
    std::int64_t e = 0;
    for (; e + 8 <= count; e += 8) {
      prefetch(reinterpret_cast<std::uintptr_t>(runs_.values) + (later + e) * sizeof(T));
      prefetch(reinterpret_cast<std::uintptr_t>(runs_.indices) + (later + e) * sizeof(Index));
      unrolled<8>([&](auto k) FL_INLINE_LAMBDA { visit(e + k); });
    }
    for (; e < count; ++e) visit(e);
  }

  using Offset = std::make_unsigned_t<Index>;
  std::int64_t size = 0;
  const T* values = nullptr;
  alignas(64) Offset index[kPiece];

 private:
  // Memory cannot foresee where the runs after a gap lie, and takes several of them to answer.
  FL_INLINE void fetch(std::size_t run) const {
    const std::int64_t begin = runs_.begin[run],
                       end = runs_.end[run] < begin + kPiece ? runs_.end[run] : begin + kPiece;
    const auto lines = [&](const void* array, std::int64_t item) FL_INLINE_LAMBDA {
      const auto base = reinterpret_cast<std::uintptr_t>(array);
      for (auto at = (base + begin * item) & ~63; at < base + end * item; at += 64)
        prefetch_far(at);
    };
    lines(runs_.values, sizeof(T)), lines(runs_.indices, sizeof(Index));
  }

  static constexpr std::size_t kRunsAhead = 4;
  bool has_gaps_ = false;
  const SparseRuns runs_;
  std::int64_t from_ = 0, to_;
  std::size_t first_run_ = 0, end_run_ = 0;
};

// Some multiple of four outputs, in registers.
template <std::size_t Quads> struct Strip {
  static constexpr int kParts = Quads * kOutputPadding / NarrowRegister::size;
  NarrowRegister parts[kParts];

  FL_INLINE explicit Strip(const double* from) {
    unrolled<kParts>([&](auto c) FL_INLINE_LAMBDA {
      parts[c] = NarrowRegister::load_unaligned(from + c * NarrowRegister::size);
    });
  }
  FL_INLINE void add(double times, const Strip& other) {
    unrolled<kParts>([&](auto c) FL_INLINE_LAMBDA {
      parts[c] = lanes::fma(NarrowRegister(times), other.parts[c], parts[c]);
    });
  }
  FL_INLINE void store(double* to) const {
    unrolled<kParts>(
        [&](auto c) FL_INLINE_LAMBDA { parts[c].store_unaligned(to + c * NarrowRegister::size); });
  }
};

template <class T, class Index> struct SparseLoops {
  static void dot_one(const SparseRuns& runs, const double* __restrict factors,
                      double* __restrict out) {
    alignas(64) double terms[kPiece + V::size];
    for (Piece<T, Index> piece(runs); piece.next();) {
      piece.for_each_entry([&](std::int64_t e)
                               FL_INLINE_LAMBDA { terms[e] = factors[piece.index[e]]; });
      scale(terms, piece.values, piece.size);
      V(0.0).store(terms + piece.size);
      piece.for_each_run([&](std::size_t i, std::int64_t begin, std::int64_t end) FL_INLINE_LAMBDA {
        Register<double> sum(0.0);
        for (; begin < end; begin += V::size)
          sum += keep(V::lane_numbers() < double(end - begin), V::load(terms + begin)).fold();
        out[i] += lanes::reduce_add(sum);
      });
    }
  }

  // Each run's factor spills over the next runs, which then write their own.
  static void combine_one(const SparseRuns& runs, const double* __restrict factors,
                          double* __restrict out) {
    alignas(64) double terms[kPiece + V::size];
    for (Piece<T, Index> piece(runs); piece.next();) {
      piece.for_each_run([&](std::size_t i, std::int64_t begin, std::int64_t end) FL_INLINE_LAMBDA {
        for (; begin < end; begin += V::size) V(factors[i]).store(terms + begin);
      });
      scale(terms, piece.values, piece.size);
      piece.for_each_entry([&](std::int64_t e)
                               FL_INLINE_LAMBDA { out[piece.index[e]] += terms[e]; });
    }
  }

  static FL_INLINE void scale(double* __restrict terms, const T* __restrict values,
                              std::int64_t count) {
    for (std::int64_t e = 0; e < count; ++e) terms[e] *= values[e];
  }

  // Calls `visit(piece, run, begin, end, k, quads)` for a constant number of quads from output k.
  template <class Visit>
  static FL_INLINE void for_each_strip(const SparseRuns& runs, std::size_t outputs,
                                       const Visit& visit) {
    constexpr std::size_t widest = 4;
    for (Piece<T, Index> piece(runs); piece.next();) {
      for (std::size_t k = 0; k < outputs; k += widest * kOutputPadding) {
        with_constant<widest>((outputs - k) / kOutputPadding, [&](auto quads) FL_INLINE_LAMBDA {
          piece.for_each_run([&](std::size_t i, std::int64_t begin, std::int64_t end)
                                 FL_INLINE_LAMBDA { visit(piece, i, begin, end, k, quads); });
        });
      }
    }
  }

  static void dots(const SparseRuns& runs, const double* __restrict factors, std::size_t outputs,
                   double* __restrict out) {
    if (outputs == 1) return dot_one(runs, factors, out);
    for_each_strip(runs, outputs,
                   [&](const auto& piece, std::size_t i, std::int64_t e, std::int64_t end,
                       std::size_t k, auto quads) FL_INLINE_LAMBDA {
                     Strip<decltype(quads)::value> sums(out + i * outputs + k);
                     for (; e < end; ++e)
                       sums.add(piece.values[e], Strip<decltype(quads)::value>(
                                                     factors + piece.index[e] * outputs + k));
                     sums.store(out + i * outputs + k);
                   });
  }

  static void combine(const SparseRuns& runs, const double* __restrict factors, std::size_t outputs,
                      double* __restrict out) {
    if (outputs == 1) return combine_one(runs, factors, out);
    for_each_strip(runs, outputs,
                   [&](const auto& piece, std::size_t i, std::int64_t e, std::int64_t end,
                       std::size_t k, auto quads) FL_INLINE_LAMBDA {
                     const Strip<decltype(quads)::value> factor(factors + i * outputs + k);
                     for (; e < end; ++e) {
                       double* to = out + piece.index[e] * outputs + k;
                       Strip<decltype(quads)::value> sums(to);
                       sums.add(piece.values[e], factor);
                       sums.store(to);
                     }
                   });
  }

  static constexpr SparseProducts products = {dots, combine};
};

}  // namespace

extern const SparseProducts sparse_products[2][2] = {
    {SparseLoops<float, std::int32_t>::products, SparseLoops<float, std::int64_t>::products},
    {SparseLoops<double, std::int32_t>::products, SparseLoops<double, std::int64_t>::products}};

}  // namespace fusedloss::FL_TARGET
