#include "curvature.hpp"

#include <Eigen/Core>

#include "../../ops/random.hpp"

namespace backflow {

Curvature::Curvature(Objective& objective, const Sample& point, VectorXd free_mask, bool in_full)
    : is_free(std::move(free_mask)), gradient(point.gradient.cwiseProduct(is_free)) {
  const Index count = point.x.size();
  if (in_full) {
    diagonal.setZero(count);
    for (Index i = 0; i < count; ++i) {
      if (is_free[i] == 0) continue;
      diagonal[i] = objective.hessian_times(point, VectorXd::Unit(count, i))[i];
      add(objective, point, VectorXd::Unit(count, i));
    }
  } else {
    add_krylov_directions(objective, point, gradient);
    // On a saddle the gradient says nothing of the way down, so a random vector has a turn too.
    add_krylov_directions(objective, point, Unknowns::flatten({Random().normal({count})}).cwiseProduct(is_free));
  }
}

/// Gram and Schmidt's method, in the Hessian's inner product. A second round removes what rounding left of the first.
void Curvature::add(Objective& objective, const Sample& point, VectorXd p) {
  double removed = 0;
  VectorXd product;
  for (int round = 0; round < 2; ++round) {
    for (const Direction& earlier : upward) {
      const double share = (round == 0 ? earlier.hessian_times_p.dot(p) : product.dot(earlier.p)) / earlier.curvature;
      p -= share * earlier.p;
      removed += share * share * earlier.curvature;
    }
    if (round == 0 || removed > 0) product = objective.hessian_times(point, p).cwiseProduct(is_free);
  }
  const double curvature = p.dot(product);
  const double epsilon = objective.unknowns.epsilon();
  const double rounding = 4 * epsilon * p.cwiseAbs().dot(product.cwiseAbs()) + 100 * epsilon * epsilon * removed;
  (curvature > rounding && std::isnormal(curvature) ? upward : doubtful).push_back({p, product, curvature});
}

void Curvature::add_krylov_directions(Objective& objective, const Sample& point, VectorXd residual) {
  const double first = residual.stableNorm();
  const std::size_t doubts = doubtful.size();
  for (std::size_t step = 0, used = 0; step < 60 && doubtful.size() == doubts; ++step) {
    for (; used < upward.size(); ++used) {
      const auto& [p, product, curvature] = upward[used];
      residual -= residual.dot(p) / curvature * product;
    }
    const double left = residual.stableNorm();
    if (!(left > 1e-12 * first)) return;
    add(objective, point, residual / left);
  }
}

VectorXd Curvature::newton_step() const {
  VectorXd step = VectorXd::Zero(gradient.size());
  for (const Direction& direction : upward) step -= gradient.dot(direction.p) / direction.curvature * direction.p;
  return step;
}

MatrixXd Curvature::inverse() const {
  MatrixXd result = MatrixXd::Zero(gradient.size(), gradient.size());
  for (const auto& [p, product, curvature] : upward) {
    for (Index j = 0; j < p.size(); ++j) result.col(j) += p[j] / curvature * p;
  }
  for (const Direction& direction : doubtful) {
    const VectorXd effects = direction.p.cwiseAbs().cwiseProduct(diagonal.cwiseAbs().cwiseSqrt());
    for (Index i = 0; i < effects.size(); ++i) {
      if (direction.p[i] == 0 || effects[i] < 1e-6 * effects.maxCoeff()) continue;
      result.row(i).fill(INFINITY);
      result.col(i).fill(INFINITY);
    }
  }
  return result;
}

}  // namespace backflow
