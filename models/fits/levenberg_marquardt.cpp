// Levenberg-Marquardt as a trust-region method (Moré 1978): take the step that minimizes the linearized problem
// within a radius, and widen or narrow the radius by how well the linearization predicted the result.
#include "levenberg_marquardt.hpp"

#include <Eigen/Core>

namespace backflow {
namespace {

/// Minus the best step with |scale step| about `radius` or less. Newton's method finds the damping that gives it.
VectorXd step_within(const LinearSystem& system, const VectorXd& undamped, const VectorXd& scale, double radius) {
  if (scale.cwiseProduct(undamped).norm() <= 1.1 * radius) return undamped;
  double low = 0;
  double high = system.gradient().cwiseQuotient(scale).stableNorm() / radius;
  double damping = 0;
  VectorXd step;
  for (int attempt = 0; attempt < 40; ++attempt) {
    if (!(damping > low && damping < high)) damping = std::max(1e-3 * high, std::sqrt(low * high));
    const auto [damped, triangle] = system.damped(damping, scale);
    step = damped;
    const double length = scale.cwiseProduct(step).norm();
    if (std::abs(length - radius) <= 0.1 * radius) break;
    (length > radius ? low : high) = damping;
    VectorXd q = scale.cwiseAbs2().cwiseProduct(step) / length;
    triangle.transpose().triangularView<Eigen::Lower>().solveInPlace(q);
    damping += (length - radius) / radius / q.squaredNorm();
  }
  return step;
}

/// The same within the bounds: an unknown that the step would take past one stops there, and the rest make up for it.
VectorXd bounded_step(const Unknowns& unknowns, const Linearized& point, const VectorXd& scale, double radius) {
  VectorXd step = step_within(point.system, point.newton.x, scale, radius).cwiseProduct(point.is_free);
  VectorXd is_free = point.is_free;
  for (;;) {
    const VectorXd inside = unknowns.clamped(point.x - step);
    if (inside == point.x - step || !step.allFinite()) return step;
    const VectorXd still_free = is_free.cwiseProduct(unknowns.free_to_move(inside, -step));
    if (still_free == is_free) return point.x - inside;
    is_free = still_free;
    // The stopped ones keep their whole step, so that clamping puts them exactly on their bounds.
    const VectorXd is_stopped = VectorXd::Ones(is_free.size()) - is_free;
    const LinearSystem rest = point.system.holding(is_free, (point.x - inside).cwiseProduct(is_stopped));
    const VectorXd others = step_within(rest, Solution(rest, unknowns.epsilon()).x, scale, radius);
    step = step.cwiseProduct(is_stopped) + others.cwiseProduct(is_free);
    if (unknowns.free_to_move(unknowns.clamped(point.x - step), -step).cwiseProduct(is_free) == is_free) return step;
  }
}

/// A step's length is measured by what it does to the residuals, or by its share of each parameter's size.
enum class Measure : std::uint8_t { effect, relative };

class TrustRegion {
 public:
  TrustRegion(const Linearized& start, Measure measure, double first_radius)
      : radius(first_radius), measure_(measure), reach_(VectorXd::Zero(start.x.size())) {
    rescale(start);
    if (measure == Measure::effect) radius *= std::max(length_of(start.x), 0.1 * start.size);
  }

  double length_of(const VectorXd& step) const { return scale.cwiseProduct(step).norm(); }

  void rescale(const Linearized& point) {
    scale.resize(reach_.size());
    for (Index i = 0; i < reach_.size(); ++i) {
      const double size = point.x[i] != 0 ? std::abs(point.x[i]) : point.size / point.lengths[i];
      const bool by_effect = measure_ == Measure::effect;
      reach_[i] = by_effect ? std::max(reach_[i], point.lengths[i]) : std::max(0.9 * reach_[i], std::fmin(size, 1e100));
      const double measured = by_effect ? reach_[i] : 1 / reach_[i];
      scale[i] = reach_[i] > 0 ? measured : 1;
    }
  }

  /// `ratio` is what the last step gained, over what it was predicted to.
  void resize(double ratio, double length) {
    if (ratio > 0.75) radius = std::max(radius, 2 * length);
    if (!(ratio > 0.25)) radius = std::min(radius, length) * (ratio > 0 ? 0.5 : 0.25);
  }

  VectorXd scale;
  double radius;

 private:
  Measure measure_;
  VectorXd reach_;
};

Outcome descend(const Unknowns& unknowns, const Linearize& linearize, Linearized& point, TrustRegion region,
                Index most) {
  for (Index iteration = 0;; ++iteration) {
    if (point.removable <= 1e-9 * point.size) {  // The last step is too small to change the loss or the errors.
      const VectorXd last_step = point.newton.x.cwiseProduct(unknowns.get_interior_mask(point.x));
      if (region.length_of(point.newton.x) <= 1e-6 * region.length_of(point.x)) point.x -= last_step;
      return {true, "the gradient vanishes", iteration};
    }
    if (iteration >= most) return {false, out_of_iterations, iteration};

    const VectorXd step = bounded_step(unknowns, point, region.scale, region.radius);
    const VectorXd moved = point.system.r * (point.x - unknowns.clamped(point.x - step));
    const double predicted = moved.dot(2 * point.system.c - moved);
    std::optional<Linearized> trial = linearize(point.x - step);
    const double gained = trial ? (point.size - trial->size) * (point.size + trial->size) : -INFINITY;
    double ratio = predicted > 0 ? gained / predicted : -1;
    // Near the optimum the loss is flat to rounding, but the gradient still shows progress.
    const double blur = 16 * point.noise * point.size;
    const bool is_flat = trial && point.removable * point.removable < blur && gained > -blur;
    if (is_flat) ratio = trial->removable < point.removable ? 1 : 0;
    region.resize(ratio, region.length_of(step));
    if (trial && ratio > 1e-4) {
      point = std::move(*trial);
      region.rescale(point);
    } else if (!((point.system.r * step).norm() > point.noise)) {
      const bool at_rest = is_flat || point.removable <= std::max(1e-5 * point.size, 100 * point.noise);
      if (at_rest) return {true, "rounding allows no more progress", iteration + 1};
      return {false, "no step lowers the loss, though the gradient is not 0", iteration + 1};
    }
  }
}

}  // namespace

Linearized::Linearized(const Unknowns& unknowns, VectorXd at, const LinearSystem& whole)
    : x(std::move(at)),
      is_free(unknowns.free_to_move(x, -whole.gradient())),
      system(whole.holding(is_free, VectorXd::Zero(x.size()))),
      newton(system, unknowns.epsilon()),
      lengths(whole.column_lengths()),
      size(std::hypot(system.c.stableNorm(), system.rest)),
      removable(VectorXd(system.r * newton.x).stableNorm()),
      noise(unknowns.epsilon() * (size + lengths.dot(x.cwiseAbs().cwiseProduct(unknowns.get_interior_mask(x))))) {}

/// A start that leads one measure of the steps astray seldom misleads the others, so they are tried in turn.
Outcome levenberg_marquardt(const Unknowns& unknowns, const Linearize& linearize, Linearized& best,
                            Index most_iterations) {
  if (best.lengths.minCoeff() == 0) {  // Parameters at 0 can hide each other's effect, as a and b do in a sin(bx).
    std::optional<Linearized> nudged = linearize(best.x.unaryExpr([](double x) { return x == 0 ? 0.01 : x; }));
    if (nudged && nudged->newton.rank > best.newton.rank) best = std::move(*nudged);
  }
  const Linearized start = best;
  std::optional<Outcome> result;
  Index used = 0;
  for (const auto& [measure, radius] :
       {std::pair{Measure::relative, 0.25}, {Measure::effect, 1.0}, {Measure::effect, 0.01}}) {
    Linearized point = start;
    const Outcome outcome =
        descend(unknowns, linearize, point, {start, measure, radius}, (most_iterations - used + 1) / 2);
    const bool kept_rank = point.has_full_rank() || !start.has_full_rank() || point.size <= 100 * point.noise;
    const bool is_done = outcome.converged && kept_rank;
    if (!result || point.size < best.size * (is_done ? 1 + 1e-9 : 1)) {
      best = std::move(point);
      result = outcome;
    }
    used += outcome.iterations;
    if (is_done && result->converged) break;
  }
  return {result && result->converged, result ? result->reason : "", used};
}

}  // namespace backflow
