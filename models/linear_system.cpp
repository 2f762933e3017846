// All of this stands on one routine, Householder's reflection, in a loop of our own: Eigen's decompositions would
// take longer to compile than the rest of the library, and gain nothing at these sizes.
#include "linear_system.hpp"

#include <Eigen/Householder>

namespace backflow {
namespace {

using Eigen::MatrixXd, Eigen::VectorXd;

/// Reflects the rows from `top` on, so that `column` is 0 below that row.
void reflect(Eigen::Ref<MatrixXd> matrix, Index top, Index column) {
  auto v = matrix.col(column).tail(matrix.rows() - top - 1);
  double tau = 0;
  double beta = 0;
  matrix.col(column).tail(matrix.rows() - top).makeHouseholderInPlace(tau, beta);
  for (Index j = column + 1; j < matrix.cols(); ++j) {
    const double share = tau * (matrix(top, j) + v.dot(matrix.col(j).tail(v.size())));
    matrix(top, j) -= share;
    matrix.col(j).tail(v.size()) -= share * v;
  }
  matrix(top, column) = beta;
  v.setZero();
}

/// QR in place, for the first `columns`. The triangle is left in the top rows.
void triangulate(const Eigen::Ref<MatrixXd>& matrix, Index columns) {
  for (Index j = 0; j < columns; ++j) reflect(matrix, j, j);
}

/// QR with the longest column first, which stops at one that is no longer than `tolerance`. `square` is left as the
/// rows that count, in its own order of columns, and `others` gets the same reflections. It returns the rank.
Index reveal_rank(MatrixXd& square, MatrixXd& others, double tolerance) {
  const Index n = square.cols();
  MatrixXd work(n, n + others.cols());
  work << square, others;
  std::vector<Index> order(n);
  for (Index j = 0; j < n; ++j) order[j] = j;
  Index rank = 0;
  for (; rank < n; ++rank) {
    Index longest = 0;
    if (!(work.block(rank, rank, n - rank, n - rank).colwise().norm().maxCoeff(&longest) > tolerance)) break;
    work.col(rank).swap(work.col(rank + longest));
    std::swap(order[rank], order[rank + longest]);
    reflect(work, rank, rank);
  }
  work.block(rank, 0, n - rank, n).setZero();
  for (Index j = 0; j < n; ++j) square.col(order[j]) = work.col(j);
  others = work.rightCols(others.cols());
  return rank;
}

/// The shortest x that brings A x nearest to each column of `b`, and the rank of the square A.
std::pair<MatrixXd, Index> shortest_solutions(MatrixXd a, MatrixXd b, double tolerance) {
  const Index n = a.cols();
  const Index rank = reveal_rank(a, b, tolerance);
  // The rows that count are Tᵀ Qᵀ, so x = Q y, where Tᵀ y = b.
  MatrixXd work(n, rank + n);
  work << a.topRows(rank).transpose(), MatrixXd::Identity(n, n);
  triangulate(work, rank);
  const MatrixXd triangle = work.topLeftCorner(rank, rank);
  MatrixXd x = MatrixXd::Zero(n, b.cols());
  for (Index j = 0; j < b.cols(); ++j) {
    VectorXd y = b.col(j).head(rank);
    triangle.transpose().triangularView<Eigen::Lower>().solveInPlace(y);
    for (Index i = 0; i < n; ++i) x(i, j) = work.col(rank + i).head(rank).dot(y);
  }
  return {x, rank};
}

VectorXd back_substituted(const MatrixXd& triangle, VectorXd c) {
  triangle.triangularView<Eigen::Upper>().solveInPlace(c);
  return c;
}

}  // namespace

LinearSystem::LinearSystem(Index rows, Index unknowns, const std::function<void(Index, Eigen::Ref<MatrixXd>)>& fill) {
  const Index width = unknowns + 1;
  const Index height = std::min(rows, std::max<Index>(384, 4 * width));
  MatrixXd work((width + height + 7) / 8 * 8, width);  // It holds the triangle so far, and the next block below that.
  work.topRows(width).setZero();
  for (Index first = 0; first < rows; first += height) {
    const Index count = std::min(height, rows - first);
    const Index top = first == 0 ? 0 : width;
    fill(first, work.middleRows(top, count));
    triangulate(work.topRows(std::max(top + count, width)), width);
  }
  r = work.topLeftCorner(unknowns, unknowns);
  c = work.col(unknowns).head(unknowns);
  rest = std::abs(work(unknowns, unknowns));
}

VectorXd LinearSystem::column_lengths() const {
  VectorXd lengths(r.cols());
  for (Index j = 0; j < r.cols(); ++j) lengths[j] = VectorXd(r.col(j)).stableNorm();
  return lengths;
}

std::pair<VectorXd, MatrixXd> LinearSystem::damped(double damping, const VectorXd& scale) const {
  const Index n = c.size();
  MatrixXd work = MatrixXd::Zero(2 * n, n + 1);
  work.topRows(n) << r, c;
  work.bottomRows(n).diagonal() = std::sqrt(damping) * scale;
  triangulate(work, n);
  const MatrixXd triangle = work.topLeftCorner(n, n);
  return {back_substituted(triangle, work.col(n).head(n)), triangle};
}

LinearSystem LinearSystem::with(const MatrixXd& other_r, const VectorXd& other_c) const {
  LinearSystem other(c.size(), c.size(), [&](Index, Eigen::Ref<MatrixXd> block) { block << other_r, other_c; });
  other.rest = std::hypot(other.rest, rest);
  return other;
}

LinearSystem LinearSystem::holding(const VectorXd& is_free, const VectorXd& held) const {
  return is_free.isOnes(0) ? *this : with(r * is_free.asDiagonal(), c - r * held);
}

LinearSystem LinearSystem::without_noise(const VectorXd& noise) const {
  MatrixXd in_units_of_noise = r * noise.cwiseInverse().asDiagonal();
  MatrixXd target = c;
  if (reveal_rank(in_units_of_noise, target, 1) == c.size()) return *this;
  return with(in_units_of_noise * noise.asDiagonal(), target);
}

Solution::Solution(const LinearSystem& system, double epsilon)
    : inverse_lengths_(
          system.column_lengths().unaryExpr([](double length) { return length > 1e-300 ? 1 / length : 1; })),
      scaled_(system.r * inverse_lengths_.asDiagonal()),
      tolerance_(std::min(1e3 * epsilon, 1e-6)) {
  if (std::abs(scaled_.diagonal().prod()) > 10 * tolerance_) {  // The least singular value is above det / √e.
    rank = system.c.size();
    x = back_substituted(scaled_, system.c);
  } else {
    std::tie(x, rank) = shortest_solutions(scaled_, system.c, tolerance_);
  }
  x = x.cwiseProduct(inverse_lengths_);
}

MatrixXd Solution::covariance(const MatrixXd& combinations, double variance) const {
  const Index n = x.size();
  const MatrixXd inverse = shortest_solutions(scaled_, MatrixXd::Identity(n, n), tolerance_).first;
  const MatrixXd wanted = inverse_lengths_.asDiagonal() * combinations.transpose();
  MatrixXd spread(n, n);
  for (Index j = 0; j < n; ++j) spread.col(j) = inverse.transpose() * VectorXd(wanted.col(j));
  MatrixXd result(n, n);
  for (Index j = 0; j < n; ++j) result.col(j) = variance * (spread.transpose() * VectorXd(spread.col(j)));
  for (Index j = 0; j < n; ++j) {  // A combination is determined if it can be made from the rows of R.
    const double outside = rank == n ? 0 : (wanted.col(j) - scaled_.transpose() * VectorXd(spread.col(j))).norm();
    if (outside <= std::sqrt(tolerance_) * wanted.col(j).norm() && std::isfinite(variance)) continue;
    result.row(j).fill(INFINITY);
    result.col(j).fill(INFINITY);
  }
  return result;
}

}  // namespace backflow
