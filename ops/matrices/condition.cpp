// Let v hold the variances of the rounding errors in a = l u. To first order, those errors can make a singular if the
// spectral radius of (a⁻¹)² v reaches 1, where the square is elementwise. Scaling rows or columns does not change
// that radius, and any positive weights w with (a⁻¹)² v w² < w² prove that it is below 1 (Collatz-Wielandt).
#include "condition.hpp"

#include <Eigen/Core>
#include <random>

#include "../../engine/tensor/buffer.hpp"

namespace backflow {
namespace {

/// An uninitialized matrix in a padded Buffer.
struct Workspace {
  Workspace(Index row_count, Index column_count)
      : buffer(row_count * column_count * Index{sizeof(double)}),
        block(RowMajor::Map(buffer.data<double>(), row_count, column_count)) {}
  Buffer buffer;
  Block block;
};

struct Factors {
  double get_lower(Index i, Index k) const { return i == k && triangle == Triangle::unit_lower ? 1 : lower(i, k); }

  /// Sets norms[i] to the 2-norm of the terms l(i, k) u(k, j) weights[j], over all k and j. Real holds their squares.
  template <class Real>
  void compute_term_norms(const double* weights, Real* norms) const {
    const Index n = upper.rows();
    const auto square = [](Real x) { return x * x; };
    for (Index k = 0; k < n; ++k) {
      Real total = 0;
      for (Index j = k; j < n; ++j) total += square(upper(k, j) * weights[j]);
      norms[k] = total;
    }
    for (Index i = n - 1; i >= 0; --i) {
      Real total = std::numeric_limits<double>::min() + square(get_lower(i, i)) * norms[i];
      for (Index k = 0; k < i; ++k) total += square(lower(i, k)) * norms[k];
      norms[i] = std::sqrt(total);
    }
  }

  const Block& lower;
  Triangle triangle;
  const Block& upper;
};

/// Estimates the condition number in O(n²), by solving for 4 pseudorandom perturbations (Kenney and Laub 1994). It
/// is too low by a factor of 100 with a probability of about 1e-8.
double estimate_condition(const Factors& factors, const double* weights, const double* term_norms) {
  const Index n = factors.upper.rows();
  const Buffer buffer(n * Index{sizeof(Eigen::Array4d)});
  auto* const probes = buffer.data<Eigen::Array4d>();
  std::linear_congruential_engine<std::uint32_t, 1664525, 1013904223, 0> rng;
  for (Index i = 0; i < n; ++i) {
    Eigen::Array4d row;
    for (double& element : row) element = static_cast<double>(rng()) * 0x1p-31 - 1;
    row *= term_norms[i];
    for (Index k = 0; k < i; ++k) row -= factors.lower(i, k) * probes[k];
    probes[i] = row / factors.get_lower(i, i);
  }
  double estimate = 0;
  for (Index i = n - 1; i >= 0; --i) {
    Eigen::Array4d row = probes[i];
    for (Index k = i + 1; k < n; ++k) row -= factors.upper(i, k) * probes[k];
    probes[i] = row / factors.upper(i, i);
    const double ratio = probes[i].abs().sum() / weights[i];
    if (!(ratio <= estimate)) estimate = ratio;
  }
  return estimate;
}

/// Searches for weights that prove the radius to be below 1, by power iteration on the explicit inverse: O(n³). The
/// tolerances are the relative errors of a's elements, and of the terms of l u.
bool is_radius_below_one(const Factors& factors, Eigen::RowVectorXd weights, const Eigen::RowVectorXd& row_scales,
                         double element_tolerance, double term_tolerance) {
  const Index n = weights.size();
  Workspace inverse(n, n);  // Column i is multiplied by row_scales[i], which prevents overflow.
  inverse.block.setZero();
  inverse.block.diagonal() = row_scales;
  solve_triangular(factors.lower, factors.triangle, inverse.block);
  solve_triangular(factors.upper, Triangle::upper, inverse.block);
  RowMajor a = RowMajor::Zero(n, n);
  for (Index i = 0; i < n; ++i) {
    for (Index k = 0; k <= i; ++k) a.row(i).tail(n - k) += factors.get_lower(i, k) * factors.upper.row(k).tail(n - k);
  }
  std::vector<long double> term_norms(n);  // The weights may span the whole range of f64.
  Eigen::RowVectorXd errors(n);
  Eigen::RowVectorXd next(n);
  for (int iteration = 0; iteration < 20; ++iteration) {
    factors.compute_term_norms(weights.data(), term_norms.data());
    for (Index i = 0; i < n; ++i) {
      const double element_error = element_tolerance * a.row(i).cwiseProduct(weights).stableNorm();
      errors[i] = std::hypot(element_error, term_tolerance * static_cast<double>(term_norms[i])) / row_scales[i];
    }
    for (Index i = 0; i < n; ++i) next[i] = (inverse.block.row(i).cwiseProduct(errors) / weights[i]).stableNorm();
    if (!next.allFinite()) return false;
    if (next.maxCoeff() < 1) return true;
    weights.array() *= (4 * next.array()).max(1);
  }
  return false;
}

}  // namespace

bool is_numerically_singular(const Block& lower, Triangle triangle, const Block& upper, double epsilon) {
  const Index n = upper.rows();
  const Factors factors{lower, triangle, upper};
  const Buffer buffer(2 * n * Index{sizeof(double)});
  auto* const weights = buffer.data<double>();
  double* const term_norms = weights + n;
  std::fill_n(weights, n, std::numeric_limits<double>::min());
  for (Index k = 0; k < n; ++k) {
    for (Index j = k; j < n; ++j) weights[j] = std::max(weights[j], std::abs(upper(k, j)));
  }
  for (Index j = 0; j < n; ++j) {
    if (std::isinf(weights[j])) return false;  // An infinite element has no relative error.
    weights[j] = 1 / weights[j];
  }
  factors.compute_term_norms(weights, term_norms);

  // The factorization is in f64 for either dtype. Both tolerances allow for an a that is itself a rounded product.
  const double element_tolerance = 16 * epsilon;
  constexpr double term_tolerance = 1e-14;
  if (100 * (element_tolerance + term_tolerance) * estimate_condition(factors, weights, term_norms) < 1) return false;
  return !is_radius_below_one(factors, Eigen::RowVectorXd::Map(weights, n), Eigen::RowVectorXd::Map(term_norms, n),
                              element_tolerance, term_tolerance);
}

}  // namespace backflow
