// least_squares: the Jacobian of a user's residuals, the search on it, and the errors at the end.
#include <Eigen/Core>

#include "../../engine/primitive/basic_ops.hpp"
#include "../../engine/support/throw_error.hpp"
#include "../../ops/calculus.hpp"
#include "../../ops/math.hpp"
#include "../../ops/reductions.hpp"
#include "../optimizers/snapshot.hpp"
#include "levenberg_marquardt.hpp"
#include "objective.hpp"
#include "verdict.hpp"

namespace backflow {
namespace {

/// Its results are the Jacobian's columns and then the residuals, in f64.
CompiledFunction::Body jacobian_and_residuals(const Unknowns& unknowns, const std::function<Value()>& residuals) {
  return [&](std::span<const Value>) {
    const Value r = residuals();
    if (r.size() == 0) throw_error("least_squares", "the function returns no residuals");
    const std::vector<Parameter>& parameters = unknowns.parameters();
    std::vector<Value> columns;
    for_each_jacobian_column(r, {parameters.begin(), parameters.end()}, [&](std::size_t k, const Value& column) {
      if (column.is_null() && is_tracing()) unknowns.fail_unused(k);
      if (column.is_null()) return columns.resize(columns.size() + parameters[k].size(), zeros({r.size()}));
      columns.push_back(astype(stop_gradient(column), Dtype::f64));
    });
    columns.push_back(astype(r, Dtype::f64));
    return columns;
  };
}

class Residuals {
 public:
  Residuals(const Unknowns& unknowns, const std::function<Value()>& residuals, double huber)
      : unknowns_(unknowns),
        residuals_(residuals),
        huber_(huber),
        columns_(jacobian_and_residuals(unknowns, residuals), {.fast_math = false}) {}

  /// Unless `robust` is false, Huber's loss is written as a sum of squares too: beyond δ, that of √(2δ|r| - δ²).
  std::optional<Linearized> linearize(const VectorXd& x, bool robust = true) {
    if (!x.allFinite()) return std::nullopt;
    const VectorXd at = unknowns_.set(x);
    std::vector<Value> columns = columns_();
    if (columns.empty()) return std::nullopt;
    last_ = stop_gradient(columns.back());
    if (unit_ == 0) choose_unit();
    std::optional<LinearSystem> system = factorize(columns, robust);
    if (!system && replace_non_finite_columns(at, columns)) system = factorize(columns, robust);
    if (!system) return std::nullopt;
    return Linearized(unknowns_, at, *system);
  }

  /// Moves a minimum onto the bounds that are within the search's accuracy of it.
  void snap_to_bounds(Linearized& best) {
    const double accuracy = 4 * std::max({1e-9 * best.size, best.removable, best.noise});
    const MatrixXd inverse = best.newton.covariance(MatrixXd::Identity(best.x.size(), best.x.size()), 1);
    const VectorXd x = unknowns_.snap_to_bounds(best.x, inverse, accuracy * accuracy);
    if (x == best.x) return;
    std::optional<Linearized> snapped = linearize(x);
    if (!snapped) return;
    // Near an infinite derivative even so short a move is not linear, so the other unknowns need another step.
    snapped = linearize(x - snapped->solve_interior(unknowns_).x.cwiseProduct(unknowns_.get_interior_mask(x)));
    if (snapped && snapped->size <= best.size + 4 * std::max(best.noise, snapped->noise)) best = std::move(*snapped);
  }

  /// The same loss as a graph, for a closer look.
  Value scaled_loss() const {
    const Value r = astype(residuals_(), Dtype::f64) * unit_;
    const double delta = huber_ * unit_;
    return sum(huber_ > 0 ? where(abs(r) <= delta, square(r), delta * (2 * abs(r) - delta)) : square(r));
  }
  double loss_at(const Linearized& point) const { return std::pow(point.size / unit_, 2); }

  /// The inverse of JᵀJ, times the variance of the residuals. For a robust fit that is Huber's estimate (1981, 7.6).
  /// Unknowns on a bound count as constants.
  MatrixXd covariance(const Linearized& best, bool known_errors) {
    const Linearized plain = huber_ > 0 ? linearize(best.x, false).value_or(best) : best;
    const auto rows = static_cast<double>(last_.size());
    const Solution solution = plain.solve_interior(unknowns_);
    const auto rank = static_cast<double>(solution.rank);
    double variance = rows > rank ? best.size * best.size / (rows - rank) : INFINITY;
    if (huber_ > 0 && rows > rank) {
      const double inliers = mean(abs(last_) <= huber_).item();
      const double correction = 1 + rank / rows * (1 - inliers) / inliers;
      variance =
          std::pow(correction / inliers, 2) * sum(square(clamp(last_, -huber_, huber_) * unit_)).item() / (rows - rank);
    }
    // Outliers add to the known errors, so in a robust fit those are only a lower limit.
    if (known_errors) variance = huber_ > 0 && rows > rank ? std::max(variance, unit_ * unit_) : unit_ * unit_;
    return solution.covariance(MatrixXd::Identity(best.x.size(), best.x.size()), variance);
  }

 private:
  std::optional<LinearSystem> factorize(const std::vector<Value>& columns, bool robust) const {
    const Index count = std::ssize(columns) - 1;
    LinearSystem system(last_.size(), count, [&](Index first, Eigen::Ref<MatrixXd> block) {
      for (Index j = 0; j <= count; ++j) {
        block.col(j) = unit_ * VectorXd::Map(&columns[j].elements<double>()[first], block.rows());
      }
      for (Index i = 0; robust && huber_ > 0 && i < block.rows(); ++i) soften(block.row(i));
    });
    if (!std::isfinite(system.r.squaredNorm() + system.c.squaredNorm() + system.rest)) return std::nullopt;
    return system;
  }

  /// Takes the Jacobian's non-finite columns from just inside the bounds that x is on. Returns whether it had any.
  bool replace_non_finite_columns(const VectorXd& x, std::vector<Value>& columns) {
    const auto is_finite = [](const Value& v) {
      return VectorXd::Map(v.elements<double>().data(), v.size()).allFinite();
    };
    bool has_replaced = false;
    for (const VectorXd& neighbor : unknowns_.get_interior_neighbors(x)) {
      if (!is_finite(last_) || std::ranges::all_of(columns, is_finite)) break;
      unknowns_.set(neighbor);
      const std::vector<Value> nearby = columns_();
      for (Index j = 0; j < x.size() && !nearby.empty() && nearby[j].size() == last_.size(); ++j) {
        if (is_finite(columns[j])) continue;
        columns[j] = unknowns_.is_fixed(j) ? zeros({last_.size()}) : nearby[j];
        has_replaced = true;
      }
      unknowns_.set(x);
    }
    return has_replaced;
  }

  /// All residuals are multiplied by one power of 2, so that their squares neither overflow nor underflow.
  void choose_unit() {
    const double largest = max_of(abs(last_)).item();
    const bool is_extreme = std::isnormal(largest) && (largest < 1e-30 || largest > 1e100);
    unit_ = is_extreme ? std::ldexp(1, -std::ilogb(largest)) : 1;
  }

  void soften(auto row) const {
    const double r = row[row.size() - 1];
    const double delta = huber_ * unit_;
    if (!(std::abs(r) > delta)) return;
    const double softened = std::sqrt(delta * (2 * std::abs(r) - delta));
    row *= delta / softened;
    row[row.size() - 1] = std::copysign(softened, r);
  }

  const Unknowns& unknowns_;
  const std::function<Value()>& residuals_;
  double huber_, unit_ = 0;
  FitFunction columns_;
  Value last_;  // These are the residuals at the last point.
};

/// A search that only goes downhill ends on a saddle only if a symmetry keeps it there, and then some unknown has
/// stayed where it was, or two are equal.
bool may_be_symmetric(const Linearized& point, const VectorXd& start) {
  std::vector<double> sizes;
  for (Index i = 0; i < start.size(); ++i) {
    if (point.is_free[i] == 0) continue;
    if (std::abs(point.x[i] - start[i]) <= 1e-12 * std::max(1.0, std::abs(start[i]))) return true;
    sizes.push_back(std::abs(point.x[i]));
  }
  std::ranges::sort(sizes);
  return std::ranges::adjacent_find(sizes, [](double a, double b) { return b - a <= 1e-9 * b; }) != sizes.end();
}

/// The Jacobian alone settles the usual case. Where it is singular or the search is stuck, second derivatives do.
Outcome search(const Unknowns& unknowns, Residuals& residuals, Linearized& best, Index most_iterations) {
  const Linearize linearize = [&](const VectorXd& x) { return residuals.linearize(x); };
  Outcome outcome = levenberg_marquardt(unknowns, linearize, best, most_iterations);
  const bool is_regular = best.has_full_rank() && !may_be_symmetric(best, unknowns.start());
  if (outcome.converged && is_regular) return outcome;

  Objective objective(unknowns, [&] { return residuals.scaled_loss(); });
  Sample point = objective.at(best.x);
  if (outcome.converged && best.size <= best.noise && best.newton.rank > 0) {  // The residuals are 0 to rounding.
    const Verdict verdict = check_for_asymptote(objective, point);
    return verdict.is_minimum ? outcome : Outcome{false, verdict.reason, outcome.iterations};
  }
  if (std::isinf(point.loss)) return {false, "the gradient of the loss is not finite", outcome.iterations};
  Outcome closer = descend_to_minimum(objective, point, most_iterations - outcome.iterations);
  closer.iterations += outcome.iterations;
  if (std::optional<Linearized> reached = linearize(point.x); reached && reached->size < best.size) {
    best = std::move(*reached);
  }
  return closer;
}

}  // namespace

Fit least_squares(const std::function<Value()>& residuals, const std::vector<Parameter>& parameters,
                  const FitOptions& options) {
  if (!(options.huber >= 0)) {
    throw_error("least_squares", "the option huber is {}, but must be above 0, or 0 for off", options.huber);
  }
  if (options.likelihood) {
    throw_error("least_squares", "the option likelihood is for minimize; least_squares always gives errors");
  }
  if (options.max_iterations < 0) {
    throw_error("least_squares", "max_iterations={} must not be negative", options.max_iterations);
  }
  const Unknowns unknowns("least_squares", parameters, options.bounds);
  Residuals function(unknowns, residuals, options.huber);
  std::optional<Linearized> best = function.linearize(unknowns.start());
  if (!best) unknowns.fail_at_start(residuals());
  Outcome outcome = restoring_on_error(parameters, [&] {
    Outcome reached = search(unknowns, function, *best, options.max_iterations);
    if (reached.converged && unknowns.has_bounds()) function.snap_to_bounds(*best);
    return reached;
  });
  if (outcome.converged && !best->has_full_rank()) outcome.reason += "; the data cannot tell some parameters apart";
  const MatrixXd covariance = function.covariance(*best, options.known_errors);
  return unknowns.finish(outcome, best->x, function.loss_at(*best), covariance, options);
}

}  // namespace backflow
