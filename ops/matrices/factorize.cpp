// Each routine halves its problem until it is small enough for Eigen's row operations. Nearly all of the work is
// then in the products between the halves.
#include "factorize.hpp"

#include <Eigen/Core>

#include "../../engine/kernels/gemm.hpp"
#include "../../engine/tensor/buffer.hpp"

namespace backflow {
namespace {

constexpr Index base_case_size = 8;

Index get_split_index(Index n) { return (n / 2 + base_case_size - 1) / base_case_size * base_case_size; }

/// c -= a b, or with `transpose_a` c -= aᵀ b.
void subtract_product(Block c, const Block& a, bool transpose_a, const Block& b) {
  if (c.size() == 0) return;
  const Strided<double> stored{const_cast<double*>(a.data()), a.outerStride(), 1};
  subtract_product(transpose_a ? stored.transposed() : stored, {const_cast<double*>(b.data()), b.outerStride(), 1},
                   {c.data(), c.outerStride(), 1}, c.rows(), b.rows(), c.cols());
}

/// Replaces b with u⁻ᵀ b.
void solve_transposed_upper(Block u, Block b) {
  const Index n = u.rows();
  if (n <= base_case_size) {
    for (Index i = 0; i < n; ++i) {
      for (Index k = 0; k < i; ++k) b.row(i) -= u(k, i) * b.row(k);
      b.row(i) *= 1 / u(i, i);
    }
    return;
  }
  const Index top_size = get_split_index(n);
  solve_transposed_upper(u.topLeftCorner(top_size, top_size), b.topRows(top_size));
  subtract_product(b.bottomRows(n - top_size), u.topRightCorner(top_size, n - top_size), true, b.topRows(top_size));
  solve_transposed_upper(u.bottomRightCorner(n - top_size, n - top_size), b.bottomRows(n - top_size));
}

/// Eliminates `count` columns starting at `first`. It swaps entire rows, and returns the swap count.
Index eliminate_columns(Block a, std::span<Index> permutation, Index first, Index count) {
  const Index n = a.rows();
  const Index last = first + count;
  Index swap_count = 0;
  if (count > base_case_size) {
    const Index middle = first + get_split_index(count);
    swap_count += eliminate_columns(a, permutation, first, middle - first);
    Block right = a.block(first, middle, middle - first, last - middle);
    solve_triangular(a.block(first, first, middle - first, middle - first), Triangle::unit_lower, right);
    subtract_product(a.block(middle, middle, n - middle, last - middle),
                     a.block(middle, first, n - middle, middle - first), false, right);
    return swap_count + eliminate_columns(a, permutation, middle, last - middle);
  }
  for (Index j = first; j < last; ++j) {
    Index pivot = j;
    for (Index i = j + 1; i < n; ++i) pivot = std::abs(a(i, j)) > std::abs(a(pivot, j)) ? i : pivot;
    if (pivot != j) a.row(j).swap(a.row(pivot));
    swap_count += pivot != j;
    std::swap(permutation[j], permutation[pivot]);
    for (Index i = j + 1; i < n && a(j, j) != 0; ++i) {
      a(i, j) /= a(j, j);
      for (Index k = j + 1; k < last; ++k) a(i, k) -= a(i, j) * a(j, k);
    }
  }
  return swap_count;
}

}  // namespace

void solve_triangular(const Block& t, Triangle triangle, Block b) {
  const Index n = t.rows();
  const bool is_upper = triangle == Triangle::upper;
  if (n <= base_case_size || b.cols() == 1) {
    for (Index step = 0; step < n; ++step) {
      const Index i = is_upper ? n - 1 - step : step;
      const Index first = is_upper ? i + 1 : 0;
      if (b.cols() == 1) b(i, 0) -= t.row(i).segment(first, step).dot(b.col(0).segment(first, step));
      for (Index k = first; k < first + step && b.cols() > 1; ++k) b.row(i) -= t(i, k) * b.row(k);
      if (triangle != Triangle::unit_lower) b.row(i) /= t(i, i);
    }
    return;
  }
  Block matrix = const_cast<Block&>(t);
  const Index top_size = get_split_index(n);
  const Index bottom_size = n - top_size;
  if (is_upper) {
    solve_triangular(matrix.bottomRightCorner(bottom_size, bottom_size), triangle, b.bottomRows(bottom_size));
    subtract_product(b.topRows(top_size), matrix.topRightCorner(top_size, bottom_size), false,
                     b.bottomRows(bottom_size));
    solve_triangular(matrix.topLeftCorner(top_size, top_size), triangle, b.topRows(top_size));
  } else {
    solve_triangular(matrix.topLeftCorner(top_size, top_size), triangle, b.topRows(top_size));
    subtract_product(b.bottomRows(bottom_size), matrix.bottomLeftCorner(bottom_size, top_size), false,
                     b.topRows(top_size));
    solve_triangular(matrix.bottomRightCorner(bottom_size, bottom_size), triangle, b.bottomRows(bottom_size));
  }
}

Index factorize_cholesky(Block a, const double* min_pivots) {
  const Index n = a.rows();
  if (n <= base_case_size) {
    for (Index i = 0; i < n; ++i) {
      for (Index k = 0; k < i; ++k) a.row(i).tail(n - i) -= a(k, i) * a.row(k).tail(n - i);
      if (!(a(i, i) > min_pivots[i])) return i;
      a.row(i).tail(n - i) /= std::sqrt(a(i, i));
    }
    return -1;
  }
  const Index top_size = get_split_index(n);
  Block right = a.topRightCorner(top_size, n - top_size);
  if (const Index failed_row = factorize_cholesky(a.topLeftCorner(top_size, top_size), min_pivots); failed_row >= 0)
    return failed_row;
  solve_transposed_upper(a.topLeftCorner(top_size, top_size), right);
  subtract_product(a.bottomRightCorner(n - top_size, n - top_size), right, true, right);
  const Index failed_row = factorize_cholesky(a.bottomRightCorner(n - top_size, n - top_size), min_pivots + top_size);
  return failed_row < 0 ? -1 : top_size + failed_row;
}

int factorize_lu(Block a, std::span<Index> permutation, double epsilon) {
  const Index n = a.rows();
  for (Index i = 0; i < n; ++i) permutation[i] = i;
  const Index swap_count = eliminate_columns(a, permutation, 0, n);
  for (Index i = 0; i < n; ++i) {  // A pivot within the rounding error of its subtracted terms counts as 0.
    double subtracted_magnitude = 0;
    for (Index k = 0; k < i; ++k) subtracted_magnitude += std::abs(a(i, k) * a(k, i));
    if (!(std::abs(a(i, i)) > epsilon * subtracted_magnitude)) return 0;
  }
  return swap_count % 2 == 0 ? 1 : -1;
}

}  // namespace backflow
