#include "verdict.hpp"

#include <Eigen/Core>

#include "../../engine/support/throw_error.hpp"
#include "../../ops/random.hpp"
#include "curvature.hpp"

namespace backflow {
namespace {

constexpr int max_probe_exponent = 40;

class Judge {
 public:
  Judge(Objective& objective, const Sample& point)
      : objective_(objective),
        point_(point),
        count_(point.x.size()),
        epsilon_(objective.unknowns.epsilon()),
        curvature_(objective, point, objective.get_free_mask(point), count_ <= Curvature::most_in_full),
        newton_(curvature_.newton_step()),
        sizes_(count_),
        lowest_(point),
        has_slope_(point.gradient.cwiseAbs()) {
    for (Index i = 0; i < count_; ++i) {
      const double start = objective.unknowns.start()[i];
      sizes_[i] = std::max(std::abs(point.x[i]), start == 0 ? 1 : std::abs(start));
    }
  }

  Verdict verdict() {
    for (int power = 0; power > -30 && !found_lower() && !newton_.isZero(0); power -= 2) {
      visit(point_.x + std::ldexp(1, power) * newton_);
    }
    if (!found_lower()) probe_singular_bounds();
    if (!found_lower()) try_doubtful_directions();
    const Index stuck = found_lower() ? -1 : try_leaving_plateaus();
    if (found_lower()) return {lowest_};
    if (stuck >= 0) {
      return {.reason =
                  format_text("the loss is flat in {} here and all around, so no slope shows the way; start where "
                              "it has an effect",
                              objective_.unknowns.name_of(stuck))};
    }
    if (const Index i = find_divergence_on_plateau(); i >= 0) return report_divergence(i);
    if (is_stationary()) {
      if (const Index i = find_divergence_in_valley(); i >= 0) return report_divergence(i);
      return check_for_asymptote();
    }
    return {.reason =
                "no step lowers the loss, though the gradient is not 0; it may have a kink, an edge or no least value"};
  }

  Verdict check_for_asymptote() {
    if (const Index i = find_divergence_along_rays(); i >= 0) return report_divergence(i);
    return {.is_minimum = true, .reason = "rounding allows no more progress"};
  }

 private:
  bool found_lower() const { return lowest_.loss < point_.loss - objective_.blur(point_.loss); }

  /// Tries a point, and returns whether the loss there differs from the one here.
  bool visit(const VectorXd& x) {
    const Sample sample = objective_.at(x);
    if (sample.loss < lowest_.loss) lowest_ = sample;
    has_slope_ = has_slope_.cwiseMax(sample.gradient.cwiseAbs());
    return std::isfinite(sample.loss) && std::abs(sample.loss - point_.loss) > objective_.blur(point_.loss);
  }

  /// The direction, at the length at which it changes some unknown by all of its size.
  VectorXd normalized(const VectorXd& direction) const {
    const double longest = direction.cwiseQuotient(sizes_).cwiseAbs().maxCoeff();
    return longest > 0 ? VectorXd(direction / longest) : direction;
  }

  void try_both_ways(const VectorXd& direction) {
    const VectorXd unit = normalized(direction);
    for (int power = -20; power <= 0 && !found_lower() && !unit.isZero(0); power += 2) {
      visit(point_.x + std::ldexp(1, power) * unit);
      visit(point_.x - std::ldexp(1, power) * unit);
    }
  }

  /// Moves unknowns off their bounds by distances of every magnitude: each singular one alone, and then several
  /// together, since in sqrt(a b) neither has an effect alone.
  void probe_singular_bounds() {
    const VectorXd inward = -objective_.unknowns.get_active_bounds(point_.x).cwiseProduct(sizes_);
    const auto probe = [&](const VectorXd& direction) {
      for (int power = 0; power > -120 && !found_lower() && !direction.isZero(0); power -= 2) {
        visit(point_.x + std::ldexp(1, power) * direction);
      }
    };
    for (const Index i : point_.singular_indices) probe(inward[i] * VectorXd::Unit(count_, i));
    if ((inward.array() != 0).count() < 2) return;
    probe((point_.gradient.array() == 0).select(inward, 0));
    probe(inward);
  }

  /// Where a direction does not curve up, the way down may be along it, between it and the direction that it is
  /// coupled to, or in a mixture of several. Past a point of inflection, it lies further along Newton's step.
  void try_doubtful_directions() {
    try_both_ways(newton_);
    const std::span doubtful =
        std::span(curvature_.doubtful).first(std::min<std::size_t>(curvature_.doubtful.size(), 12));
    for (const auto& [p, product, curvature] : doubtful) {
      try_both_ways(p);
      if (!product.isZero(0)) try_both_ways(normalized(p) - normalized(product.cwiseProduct(sizes_.cwiseAbs2())));
    }
    for (int attempt = 0; attempt < 8 && curvature_.doubtful.size() > 1; ++attempt) {
      VectorXd mixture = VectorXd::Zero(count_);
      for (const Curvature::Direction& direction : curvature_.doubtful) {
        mixture += rng_.normal().item() * normalized(direction.p);
      }
      try_both_ways(mixture);
    }
  }

  /// Sets the `chosen` unknowns to values of every size, and returns whether the loss ever changed.
  bool try_far_away(const VectorXd& chosen) {
    const VectorXd own = point_.x.cwiseProduct(chosen);
    bool changed = false;
    for (int power = 0; power <= max_probe_exponent && !found_lower(); ++power) {
      const double factor = std::ldexp(1, power);
      changed |= visit(point_.x - own + own / factor);
      if (power % 2 == 1) continue;
      changed |= visit(point_.x - own - own / factor);
      for (const double sign : {1, -1}) changed |= visit(point_.x + sign * factor / 4 * sizes_.cwiseProduct(chosen));
    }
    return changed;
  }

  /// 1 for each free unknown whose first and second derivatives are negligible, and else 0.
  VectorXd get_flat_mask() const {
    VectorXd is_flat = VectorXd::Zero(count_);
    for (Index i = 0; i < count_; ++i) {
      const double bend =
          curvature_.diagonal.size() > 0 ? std::abs(curvature_.diagonal[i]) : double(curvature_.upward.size());
      const double effect = sizes_[i] * (std::abs(point_.gradient[i]) + sizes_[i] * bend);
      if (curvature_.is_free[i] != 0 && effect <= std::sqrt(epsilon_) * std::abs(point_.loss)) is_flat[i] = 1;
    }
    return is_flat;
  }

  /// Returns an unknown that has no effect here but has one elsewhere, or -1. One that only raises the loss is at its
  /// best, as p is where exp(p) stands for a bound at 0.
  Index try_leaving_plateaus() {
    const VectorXd is_flat = get_flat_mask();
    if (is_flat.isZero(0)) return -1;
    const bool any_responds = try_far_away(is_flat);
    if (!any_responds && is_flat.isOnes(0)) return 0;
    if (std::abs(point_.loss) <= 16 * measure_noise()) return -1;  // The loss is 0 to rounding.
    std::vector<Index> unresponsive;
    for (Index i = 0, tried = 0; i < count_ && tried < 12 && !found_lower(); ++i) {
      if (is_flat[i] == 0) continue;
      ++tried;
      if (!try_far_away(VectorXd::Unit(count_, i))) unresponsive.push_back(i);
    }
    // One that has no slope anywhere, such as the weight of a column of zeros, is merely unused.
    const auto stuck = std::ranges::find_if(unresponsive, [&](Index i) { return has_slope_[i] > 0; });
    return stuck == unresponsive.end() ? -1 : *stuck;
  }

  /// Returns an unknown that is too far out on a plateau for try_far_away to reach the edge, and for which the loss
  /// is lower beyond that edge; or -1.
  Index find_divergence_on_plateau() {
    const VectorXd is_flat = get_flat_mask();
    for (Index i = 0; i < count_; ++i) {
      const double start = std::abs(objective_.unknowns.start()[i]);
      const double min_magnitude = 1e-6 * (start > 0 ? std::min(start, 1.0) : 1);
      VectorXd x = point_.x;
      for (x[i] = std::ldexp(x[i], -max_probe_exponent); is_flat[i] != 0 && std::abs(x[i]) > min_magnitude; x[i] /= 2) {
        visit(x);
        if (found_lower()) return i;
      }
    }
    return -1;
  }

  /// A narrow, curved valley can descend without end, and no straight step follows it. Where the second derivatives
  /// do not isolate the point, this holds the unknown that has grown most at a multiple of its value, and minimizes
  /// over the others. It returns that unknown if the loss is then lower, or if it has reached an asymptote: it is the
  /// same farther out, and higher nearer the start. Otherwise it returns -1.
  Index find_divergence_in_valley() {
    const bool is_isolated = curvature_.doubtful.empty() && newton_.cwiseQuotient(sizes_).cwiseAbs().maxCoeff() < 1e-3;
    if (is_isolated || objective_.held_index >= 0) return -1;
    const Eigen::ArrayXd growth = (curvature_.is_free - get_flat_mask()).array() * point_.x.array().abs() /
                                  objective_.unknowns.start().array().abs().max(1);
    constexpr double min_growth = 30;
    Index i = 0;
    if (growth.maxCoeff(&i) < min_growth) return -1;
    const double noise = 8 * measure_noise();
    // The change of the minimal loss if the grown unknowns are scaled, and whether that search converged.
    const auto minimize_scaled = [&](double factor) {
      Sample scaled = objective_.at((growth >= min_growth).select(factor * point_.x, point_.x));
      objective_.held_index = i;
      const bool converged = std::isfinite(scaled.loss) && descend_to_minimum(objective_, scaled, 200).converged;
      objective_.held_index = -1;
      return std::pair(scaled.loss - point_.loss, converged);
    };
    if (minimize_scaled(2).first < -noise) return i;
    const double outer_loss_change = minimize_scaled(8).first;
    if (std::abs(outer_loss_change) > noise) return outer_loss_change < 0 ? i : -1;
    const auto [inner_loss_change, converged] = minimize_scaled(min_growth / growth[i]);
    return converged && inner_loss_change > std::max(noise, 1e-6 * std::abs(point_.loss)) ? i : -1;
  }

  /// Whether the loss at x + (t - 1) direction has an asymptote as t grows. It is then constant to rounding for t > 1,
  /// and for t < 1 it rises exponentially, which it does not at the edge of a set of minima.
  bool has_asymptote(const VectorXd& direction) {
    const VectorXd far_point = point_.x + 1e30 * direction;
    if (direction.isZero(0) || objective_.unknowns.clamped(far_point) != far_point) return false;
    const auto compute_excess = [&](double t) {
      return objective_.at(point_.x + (t - 1) * direction).loss - point_.loss;
    };
    const double outer_excess = compute_excess(8), total_rise = compute_excess(0);
    const double tail_limit = std::sqrt(epsilon_) * total_rise;
    if (!(outer_excess < tail_limit && std::isfinite(tail_limit))) return false;
    const double noise = measure_noise();
    if (outer_excess > noise) return false;
    int tail_count = 0;
    double excess = 0;
    for (int step = 1; step < 60; ++step) {
      const double previous_excess = std::exchange(excess, compute_excess(std::pow(0.9, step)));
      if (!(excess < tail_limit)) break;
      tail_count += excess > 2 * noise && excess > 1.8 * previous_excess;
    }
    return tail_count >= 2;
  }

  /// The loss may have no minimizer because unknowns grow together, as in a logistic regression on separable classes:
  /// all of them, or those in the directions of negligible curvature. This returns the largest of them, or -1.
  Index find_divergence_along_rays() {
    if (objective_.held_index >= 0) return -1;
    const auto find_largest = [](const VectorXd& v) {
      return std::ranges::max_element(v, {}, [](double element) { return std::abs(element); }) - v.begin();
    };
    if (has_asymptote(point_.x)) return find_largest(point_.x);
    if (curvature_.diagonal.size() == 0) return -1;
    VectorXd direction = point_.x.cwiseProduct(curvature_.is_free);
    std::size_t curved_count = 0;
    for (const auto& [p, product, curvature] : curvature_.upward) {
      const double length = p.cwiseQuotient(sizes_).cwiseAbs().maxCoeff();
      if (curvature <= std::sqrt(epsilon_) * std::abs(point_.loss) * length * length) continue;
      direction -= product.dot(direction) / curvature * p;
      ++curved_count;
    }
    if (curved_count == curvature_.upward.size() + curvature_.doubtful.size() || !has_asymptote(direction)) return -1;
    // Unknowns that can each grow alone are independent bounds, such as exp(p) at 0, and the fit is valid for the rest.
    const double max_loss = point_.loss + std::sqrt(epsilon_) * std::abs(point_.loss);
    for (Index i = 0; i < count_; ++i) {
      if (objective_.at(point_.x + 7 * direction[i] * VectorXd::Unit(count_, i)).loss > max_loss)
        return find_largest(direction);
    }
    return -1;
  }

  Verdict report_divergence(Index i) const {
    return {.reason =
                format_text("{} diverged to {:g}, where the gradient is negligible but the loss is not minimal; bound "
                            "it, or change its initial value",
                            objective_.unknowns.name_of(i), point_.x[i])};
  }

  /// Rounding inside the function can be coarser than that of x, as in x + 1 near x = 0. Over a short step, an exact
  /// loss changes by an amount between those that the gradients at its two ends predict, even across a
  /// non-differentiable point. This returns the largest excess over fractions of the Newton step, if that is short.
  double measure_newton_step_noise() {
    double noise = 0;
    if (!(newton_.cwiseQuotient(sizes_.cwiseMax(1)).cwiseAbs().maxCoeff() <= std::sqrt(epsilon_))) return noise;
    for (const double fraction : {1.0, 0.25, -0.25, 0.0625, -0.0625}) {
      const Sample near = objective_.at(point_.x + fraction * newton_);
      const VectorXd step = near.x - point_.x;
      const auto [low, high] = std::minmax({point_.gradient.dot(step), near.gradient.dot(step)});
      const double change = near.loss - point_.loss;
      if (std::isfinite(change)) noise = std::max({noise, low - change, change - high});
    }
    return noise;
  }

  /// What rounding does to the loss: its change over a few ulp, and its roughness over some more.
  double measure_noise() {
    const double underflow = objective_.unknowns.get_min_normal();
    double noise = std::max(objective_.blur(point_.loss) + underflow, measure_newton_step_noise());
    for (const double share : {2 * epsilon_, 3 * epsilon_, 4 * epsilon_, 1e2 * epsilon_, std::pow(epsilon_, 2.0 / 3)}) {
      const VectorXd signs = Unknowns::flatten({rng_.normal({count_})}).cwiseSign().cwiseProduct(curvature_.is_free);
      const Sample near = objective_.at(point_.x + share * point_.x.cwiseProduct(signs));
      const double smooth = share <= 4 * epsilon_ ? 0 : (near.gradient + point_.gradient).dot(near.x - point_.x) / 2;
      if (std::isfinite(near.loss)) noise = std::max(noise, std::abs(near.loss - point_.loss - smooth));
    }
    return noise;
  }

  /// Whether all that the derivatives still promise is within rounding.
  bool is_stationary() {
    const double allowed = 16 * measure_noise();
    const double promised = -curvature_.gradient.dot(newton_) / 2;
    const bool is_step_negligible = newton_.cwiseQuotient(sizes_).cwiseAbs().maxCoeff() <= 16 * epsilon_;
    if (!(promised <= allowed || is_step_negligible)) return false;
    // An unknown that is on its way to 0 is there once it is lost in the rounding of its start.
    const double blurred =
        std::abs(objective_.at(point_.x + epsilon_ * sizes_.cwiseProduct(curvature_.is_free)).loss - point_.loss);
    return std::ranges::all_of(curvature_.doubtful, [&](const Curvature::Direction& direction) {
      return std::sqrt(epsilon_) * std::abs(curvature_.gradient.dot(normalized(direction.p))) <=
             std::fmax(allowed, blurred);
    });
  }

  Objective& objective_;
  const Sample& point_;
  Index count_;
  double epsilon_;
  Curvature curvature_;
  VectorXd newton_, sizes_;
  Sample lowest_;
  VectorXd has_slope_;  // It is above 0 for each unknown that had a slope at some point that was tried.
  Random rng_;
};

}  // namespace

Verdict judge(Objective& objective, const Sample& point) { return Judge(objective, point).verdict(); }

Verdict check_for_asymptote(Objective& objective, const Sample& point) {
  return Judge(objective, point).check_for_asymptote();
}

}  // namespace backflow
