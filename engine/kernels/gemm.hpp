// The matrix product.
#pragma once

#include "instruction.hpp"

namespace backflow {

/// A deeper f32 product is split in halves, since each addition to a large total loses precision.
constexpr Index max_f32_depth = 4096;

/// y = x[0] x[1], for each batch. An optional x[2] is a row to add to each row of y or, with `is_factor`, a matrix to
/// multiply y by elementwise.
void multiply_matrices(const View& y, Views x, std::array<bool, 2> is_transposed, bool is_factor);

/// The interpreter's instruction for X w, or for Xᵀ g, on a block of X's rows.
Kernel get_matrix_vector_kernel(Dtype dtype, bool is_transposed);

template <class T>
struct Strided {
  T* at(Index i, Index j) const { return data + i * row_stride + j * column_stride; }
  Strided get_submatrix(Index i, Index j) const { return {data ? at(i, j) : nullptr, row_stride, column_stride}; }
  Strided transposed() const { return {data, column_stride, row_stride}; }

  T* data;
  Index row_stride, column_stride;  // One of them is 1.
};

/// c -= a b. The rows of b and c are contiguous.
void subtract_product(const Strided<double>& a, const Strided<double>& b, const Strided<double>& c, Index row_count,
                      Index depth, Index column_count);

}  // namespace backflow
