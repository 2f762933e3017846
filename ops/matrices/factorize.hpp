// The kernels of matrices.cpp. They work in f64, in place.
#pragma once

#include <Eigen/Core>

#include "../../engine/tensor/shape.hpp"

namespace backflow {

using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
/// A submatrix of a row-major matrix in a padded Buffer, which the matrix product may read past.
using Block = Eigen::Ref<RowMajor>;

enum class Triangle : std::uint8_t { lower, unit_lower, upper };

/// Replaces b with t⁻¹ b, for that triangle of t.
void solve_triangular(const Block& t, Triangle triangle, Block b);

/// Replaces the upper triangle of a with the u for which uᵀu = a. It returns the first row whose pivot is not above
/// its entry of `min_pivots`, or -1.
Index factorize_cholesky(Block a, const double* min_pivots);

/// Replaces a with l and u, where l has ones on its diagonal, and l u is a with its rows reordered by `permutation`. It
/// returns the sign of that permutation; or 0 if a is singular to within `epsilon`.
int factorize_lu(Block a, std::span<Index> permutation, double epsilon);

}  // namespace backflow
