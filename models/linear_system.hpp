#pragma once

#include <Eigen/Core>
#include <functional>

#include "../engine/tensor/shape.hpp"

namespace backflow {

/// The linear least-squares problem min |A x - b|, reduced by orthogonal steps to the square one min |R x - c|.
struct LinearSystem {
  /// `fill(first_row, block)` writes rows of [A b]. They are folded in a block at a time, so A is never held whole.
  LinearSystem(Index rows, Index unknowns, const std::function<void(Index, Eigen::Ref<Eigen::MatrixXd>)>& fill);

  /// Aᵀb.
  Eigen::VectorXd gradient() const { return r.transpose() * c; }
  Eigen::VectorXd column_lengths() const;
  /// The x that minimizes |R x - c|² + damping |scale x|², and the triangle of that larger problem.
  std::pair<Eigen::VectorXd, Eigen::MatrixXd> damped(double damping, const Eigen::VectorXd& scale) const;
  /// The problem that is left when each unknown for which `is_free` is 0 is held at its entry of `held`.
  LinearSystem holding(const Eigen::VectorXd& is_free, const Eigen::VectorXd& held) const;
  /// The problem in which columns that depend on others to within their `noise` do so exactly.
  LinearSystem without_noise(const Eigen::VectorXd& noise) const;

  Eigen::MatrixXd r;
  Eigen::VectorXd c;
  double rest;  // |A x - b|² = |R x - c|² + rest².

 private:
  LinearSystem with(const Eigen::MatrixXd& other_r, const Eigen::VectorXd& other_c) const;
};

/// Solves a LinearSystem. Columns count as dependent if they are so to rounding, whatever their scales.
class Solution {
 public:
  Solution(const LinearSystem& system, double epsilon);

  /// The covariance of `combinations` times x, for errors of this variance in b. It is infinite where A cannot tell.
  Eigen::MatrixXd covariance(const Eigen::MatrixXd& combinations, double variance) const;

  Eigen::VectorXd x;  // Of several, it is the shortest, with each column scaled to length 1.
  Index rank;

 private:
  Eigen::VectorXd inverse_lengths_;
  Eigen::MatrixXd scaled_;
  double tolerance_;
};

}  // namespace backflow
