// The one matrix product, behind convolution and matmul.
#pragma once

#include "backend/cpu/packed_matrices.h"

namespace kiln::cpu {

/// Several products of one size, whose left-hand matrices need not exist in memory.
struct Products {
  /// Which packed matrix a product uses, and where in the destination its result starts.
  struct Place {
    int64_t matrix = 0;
    int64_t row = 0;
    int64_t column = 0;
  };

  int64_t count = 1;
  int64_t rows = 0;
  int64_t segments = 1;  ///< In each left-hand row.
  std::function<Place(int64_t product)> place;
  /// Fills LeftRows::starts for some rows.
  std::function<void(int64_t product, Range rows, const float** starts)> locate;
};

/// The size of equal pieces, hardly larger than `limit`, that cover `count`.
constexpr int64_t even_piece(int64_t count, int64_t limit, int64_t multiple) {
  return count == 0 ? multiple : round_up(pieces(count, pieces(count, limit)), multiple);
}

void gemm(const Products& products, const PackedMatrices& right, const Destination& destination);

}  // namespace kiln::cpu
