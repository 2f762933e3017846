// L-BFGS with a strong Wolfe line search (Nocedal and Wright, chapters 3 and 7), projected onto the bounds.
// Whenever it slows down, `judge` finds a way on or says whether it has arrived.
#include <Eigen/Core>
#include <deque>

#include "../../engine/support/throw_error.hpp"
#include "../optimizers/snapshot.hpp"
#include "curvature.hpp"
#include "verdict.hpp"

namespace backflow {
namespace {

/// The inverse Hessian, as a diagonal corrected by the last few steps.
class InverseHessian {
 public:
  void forget() { pairs_.clear(); }
  bool empty() const { return pairs_.empty(); }

  /// The diagonal learns from each step too (Gilbert and Lemaréchal 1989), which finds the parameters' scales.
  void learn(VectorXd s, VectorXd y) {
    const double sy = s.dot(y);
    if (!(sy > 0 && std::isnormal(sy))) return;
    if (pairs_.empty()) diagonal_ = VectorXd::Ones(s.size());
    const Eigen::ArrayXd b = diagonal_.cwiseInverse() * (y.cwiseAbs2().dot(diagonal_) / sy);
    const Eigen::ArrayXd bs = b * s.array();
    const VectorXd next = (b + y.array().square() / sy - bs.square() / (bs * s.array()).sum()).max(1e-3 * b).inverse();
    if (!next.allFinite() || next.minCoeff() <= 0) return;
    diagonal_ = next;
    pairs_.push_back({std::move(s), std::move(y), sy});
    if (pairs_.size() > 16) pairs_.pop_front();
  }

  VectorXd times(VectorXd v) const {
    std::vector<double> shares(pairs_.size());
    for (std::size_t i = pairs_.size(); i-- > 0;) {
      shares[i] = pairs_[i].s.dot(v) / pairs_[i].sy;
      v -= shares[i] * pairs_[i].y;
    }
    v = v.cwiseProduct(diagonal_);
    for (std::size_t i = 0; i < pairs_.size(); ++i) v += (shares[i] - pairs_[i].y.dot(v) / pairs_[i].sy) * pairs_[i].s;
    return v;
  }

 private:
  struct Pair {
    VectorXd s, y;  // These are the change of x, and of the gradient.
    double sy;
  };
  std::deque<Pair> pairs_;
  VectorXd diagonal_;
};

struct Probe {
  double t, loss, slope;
};

/// Where the cubic through two probes is least, kept away from both.
double interpolate(const Probe& low, const Probe& high) {
  const double width = high.t - low.t;
  const double d1 = low.slope + high.slope - 3 * (high.loss - low.loss) / width;
  const double d2 = std::sqrt(d1 * d1 - low.slope * high.slope);
  const double share = 1 - (high.slope + d2 - d1) / (high.slope - low.slope + 2 * d2);
  return low.t + width * (std::isfinite(share) ? std::clamp(share, 0.05, 0.9) : 0.2);
}

/// A point along `direction` where the loss has fallen and the slope has flattened, or failing that any lower one.
/// A rise within rounding does not count, and then the slope alone decides (Hager and Zhang 2005).
std::optional<Sample> line_search(Objective& objective, const Sample& from, const VectorXd& direction) {
  const auto probe_at = [&](double t, const Sample& point) {
    const VectorXd moving = direction.cwiseProduct(objective.unknowns.free_to_move(point.x, direction));
    return Probe{t, point.loss, point.gradient.dot(moving)};
  };
  const double blur = objective.blur(from.loss);
  const Probe start = probe_at(0, from);
  Probe low = start;
  Probe high{INFINITY, INFINITY, 0};
  std::optional<Sample> lowest;
  double t = 1;
  for (int attempt = 0; attempt < 100 && start.slope < 0 && t != low.t && t != high.t; ++attempt) {
    Sample point = objective.at(from.x + t * direction);
    const Probe probe = probe_at(t, point);
    const double promised = std::min(from.gradient.dot(point.x - from.x), 0.0);
    const bool fell = probe.loss <= std::min(from.loss + 1e-4 * promised, low.loss) + blur;
    if (fell && std::abs(probe.slope) <= -0.9 * start.slope) return point;
    (fell && probe.slope < 0 ? low : high) = probe;
    if (point.loss < (lowest ? lowest->loss : from.loss - blur)) lowest = std::move(point);
    t = std::isinf(high.t) ? 4 * t : interpolate(low, high);
  }
  return lowest;
}

/// Takes steps until they no longer help, or until there are `most`. It returns how many it took.
Index run_lbfgs(Objective& objective, Sample& point, InverseHessian& inverse, Index most) {
  double least_loss = point.loss;
  double least_slope = INFINITY;
  Index iteration = 0;
  for (int idle = 0; idle < 10 && iteration < most; ++iteration) {  // It counts steps since the last progress.
    const VectorXd is_free = objective.get_free_mask(point);
    const VectorXd downhill = -point.gradient.cwiseProduct(is_free);
    const double slope = downhill.stableNorm();
    if (slope == 0) break;
    const bool has_fallen = point.loss < least_loss - objective.blur(point.loss);
    idle = has_fallen || slope < 0.9 * least_slope ? 0 : idle + 1;
    least_slope = has_fallen ? slope : std::min(least_slope, slope);
    if (idle == 0) least_loss = std::min(least_loss, point.loss);

    const VectorXd direction = inverse.empty() ? VectorXd(downhill / slope * std::max(1.0, 1e-3 * point.x.stableNorm()))
                                               : inverse.times(downhill).cwiseProduct(is_free);
    if (std::optional<Sample> next = line_search(objective, point, direction)) {
      inverse.learn(next->x - point.x, (next->gradient - point.gradient).cwiseProduct(is_free));
      point = std::move(*next);
    } else if (inverse.empty()) {
      break;
    } else {
      inverse.forget();
    }
  }
  return iteration;
}

/// The inverse Hessian of a negative log-likelihood, for the unknowns that are on no bound. First it moves a minimum
/// onto the bounds that are within the search's accuracy of it.
MatrixXd compute_covariance(Objective& objective, Sample& point, bool is_minimum) {
  const Unknowns& unknowns = objective.unknowns;
  const Curvature curvature(objective, point, unknowns.get_interior_mask(point.x), true);
  MatrixXd covariance = curvature.inverse();
  if (!is_minimum || !unknowns.has_bounds()) return covariance;
  const double tolerance = 16 * unknowns.epsilon() - 4 * curvature.gradient.dot(curvature.newton_step());
  Sample snapped = objective.at(unknowns.snap_to_bounds(point.x, covariance, tolerance));
  if (snapped.x == point.x || snapped.loss > point.loss + objective.blur(point.loss) + tolerance) return covariance;
  point = std::move(snapped);
  return Curvature(objective, point, unknowns.get_interior_mask(point.x), true).inverse();
}

}  // namespace

Outcome descend_to_minimum(Objective& objective, Sample& point, Index most_iterations) {
  const Index leg = 200 + 20 * point.x.size();  // In a narrow valley, a Newton step now and then goes much further.
  InverseHessian inverse;
  for (Index used = 0;; ++used) {
    used += run_lbfgs(objective, point, inverse, std::min(leg, most_iterations - used));
    Verdict verdict = judge(objective, point);
    if (!verdict.lower) return {verdict.is_minimum, verdict.reason, used};
    if (used >= most_iterations) return {false, out_of_iterations, used};
    point = std::move(*verdict.lower);
  }
}

Fit minimize(const std::function<Value()>& loss, const std::vector<Parameter>& parameters, const FitOptions& options) {
  if (options.huber != 0)
    throw_error("minimize", "the option huber is for least_squares; here, use huber(...) in the loss");
  if (options.known_errors) {
    throw_error("minimize", "the option known_errors is for least_squares; for standard errors here, set likelihood");
  }
  if (options.max_iterations < 0)
    throw_error("minimize", "max_iterations={} must not be negative", options.max_iterations);
  const Unknowns unknowns("minimize", parameters, options.bounds);
  Objective objective(unknowns, loss);
  Sample point = objective.at(unknowns.start());
  if (std::isinf(point.loss)) unknowns.fail_at_start(loss());
  const double min_magnitude = std::max(1e-290, unknowns.get_min_normal());
  const bool underflows =
      std::abs(point.loss) < min_magnitude && !point.gradient.isZero(0) && point.gradient.stableNorm() < min_magnitude;
  MatrixXd covariance;
  const Outcome outcome = restoring_on_error(parameters, [&] {
    if (underflows) return Outcome{false, "the loss is too small for its dtype to hold its digits; scale it up"};
    Outcome reached = descend_to_minimum(objective, point, options.max_iterations);
    if (options.likelihood) covariance = compute_covariance(objective, point, reached.converged);
    return reached;
  });
  return unknowns.finish(outcome, point.x, point.loss, covariance, options);
}

}  // namespace backflow
