// Turns short rows into a run for each class and back, a register of rows at a time.
#include <utility>

#include "kernels/rows.hpp"
#include "simd/tiles.hpp"

namespace fusedloss::FL_TARGET {
namespace {

// Calls `move_tile(row, class)` for tiles that cover most rows, and `move_one` for the other cells.
// A row shorter than a piece spills into the rows after it, so the last rows are never tiled, and a
// grid has at least a piece's worth of runs.
template <class T, class MoveTile, class MoveOne>
FL_INLINE void cover(std::size_t rows, std::size_t classes, const MoveTile& move_tile,
                     const MoveOne& move_one) {
  constexpr std::size_t piece = kPieceSize<T>, height = Register<T>::size;
  const std::size_t spill = classes < piece ? piece - 1 : 0,
                    last = classes < piece ? 0 : classes - piece;
  std::size_t row = 0;
  for (; row + height + spill <= rows; row += height) {
    for (std::size_t k = 0; k < last; k += piece) move_tile(row, k);
    move_tile(row, last);
  }
  if (row < rows && rows >= height + spill) {
    const std::size_t overlapping = rows - spill - height;
    for (std::size_t k = 0; k < last; k += piece) move_tile(overlapping, k);
    move_tile(overlapping, last);
    row = rows - spill;
  }
  for (; row < rows; ++row) {
    for (std::size_t k = 0; k < classes; ++k) move_one(row, k);
  }
}

template <class T>
void to_columns(const T* from, Grid<T> to, std::size_t rows, std::size_t classes) {
  constexpr std::size_t piece = kPieceSize<T>;
  cover<T>(
      rows, classes,
      [=](std::size_t row, std::size_t k) FL_INLINE_LAMBDA {
        Register<T> tile[piece];
        for (std::size_t i = 0; i < piece; ++i)
          tile[i] = load_pieces(from + (row + i) * classes + k, piece * classes);
        transpose_pieces<T>(tile);
        for (std::size_t i = 0; i < piece; ++i)
          tile[i].store_unaligned(to.data + (k + i) * to.step + row);
      },
      [=](std::size_t row, std::size_t k) {
        to.data[k * to.step + row] = from[row * classes + k];
      });
}

// In the order of the rows, so that each overwrites what the one before spilled.
template <class T, std::size_t... Row>
FL_INLINE void store_rows(const Register<T>* tile, T* to, std::size_t classes,
                          std::index_sequence<Row...>) {
  (store_piece<Row / kPieceSize<T>>(tile[Row % kPieceSize<T>], to + Row * classes), ...);
}

template <class T> void to_rows(Grid<const T> from, T* to, std::size_t rows, std::size_t classes) {
  constexpr std::size_t piece = kPieceSize<T>;
  cover<T>(
      rows, classes,
      [=](std::size_t row, std::size_t k) FL_INLINE_LAMBDA {
        Register<T> tile[piece];
        for (std::size_t i = 0; i < piece; ++i)
          tile[i] = Register<T>::load_unaligned(from.data + (k + i) * from.step + row);
        transpose_pieces<T>(tile);
        store_rows(tile, to + row * classes + k, classes,
                   std::make_index_sequence<Register<T>::size>());
      },
      [=](std::size_t row, std::size_t k) {
        to[row * classes + k] = from.data[k * from.step + row];
      });
}

}  // namespace

extern const Transposers transposers = {{to_columns<float>, to_rows<float>},
                                        {to_columns<double>, to_rows<double>}};

}  // namespace fusedloss::FL_TARGET
