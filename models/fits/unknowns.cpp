#include "unknowns.hpp"

#include <Eigen/Core>

#include "../../engine/compiler/compile.hpp"
#include "../../engine/inspect/non_finite.hpp"
#include "../../engine/primitive/basic_ops.hpp"
#include "../../engine/support/throw_error.hpp"

namespace backflow {
namespace {

/// The nearest number of this type to `bound`, on the side of `inward`.
double rounded_inward(double bound, Dtype dtype, float inward) {
  const auto rounded = static_cast<float>(bound);
  if (dtype == Dtype::f64 || rounded == bound) return bound;
  return (rounded < bound) == (inward > 0) ? std::nextafter(rounded, inward) : rounded;
}

}  // namespace

Unknowns::Unknowns(std::string_view op, std::vector<Parameter> parameters, const std::vector<Bound>& bounds)
    : op_(op), parameters_(select_trainable(std::move(parameters))) {
  require_distinct(parameters_, op);
  if (is_tracing()) throw_error(op, "cannot run inside compile; it compiles its function itself");
  for (const Parameter& p : parameters_) epsilon_ = std::max(epsilon_, get_epsilon(p.dtype()));
  start_ = flatten({parameters_.begin(), parameters_.end()});
  if (start_.size() == 0) throw_error(op, "the parameters have no elements");
  low_.setConstant(start_.size(), -INFINITY);
  high_.setConstant(start_.size(), INFINITY);
  for (const Bound& bound : bounds) apply(bound);
}

void Unknowns::apply(const Bound& bound) {
  const auto& [bounded, low, high] = bound;
  Index first = 0;
  auto p = parameters_.begin();
  for (; p != parameters_.end() && p->id() != bounded.id(); ++p) first += p->size();
  if (p == parameters_.end()) {
    throw_error(op_, "there is a bound on \"{}\", which is not among the parameters to fit", bounded.name());
  }
  for (Index i = first; i < first + p->size(); ++i) {
    if (!(low <= high)) {
      throw_error(op_, "the bounds of {} go from {} to {}; the low one must not be above the high one", name_of(i), low,
                  high);
    }
    const auto as_stored = [&](double x) { return p->dtype() == Dtype::f32 ? static_cast<float>(x) : x; };
    if (!(as_stored(low) <= start_[i] && start_[i] <= as_stored(high))) {
      throw_error(op_, "{} starts at {}, outside its bounds from {} to {}; start within them", name_of(i), start_[i],
                  low, high);
    }
    low_[i] = std::max(low_[i], rounded_inward(low, p->dtype(), INFINITY));
    high_[i] = std::min(high_[i], rounded_inward(high, p->dtype(), -INFINITY));
    if (low_[i] > high_[i]) low_[i] = high_[i] = start_[i];  // No f32 lies between the bounds.
  }
}

VectorXd Unknowns::flatten(const std::vector<Value>& values) {
  std::vector<double> numbers;
  for (const Value& value : values) numbers.append_range(value.to_vector());
  return VectorXd::Map(numbers.data(), std::ssize(numbers));
}

std::vector<Value> Unknowns::unflatten(const VectorXd& x) const {
  std::vector<Value> values;
  for (const double* next = x.data(); const Parameter& p : parameters_) {
    values.push_back(astype(array(std::span(next, p.size()), p.shape()), p.dtype()));
    next += p.size();
  }
  return values;
}

VectorXd Unknowns::clamped(const VectorXd& x) const {
  VectorXd inside(x.size());
  for (Index i = 0; i < x.size(); ++i) inside[i] = std::fmin(std::fmax(x[i], low_[i]), high_[i]);
  return inside;
}

VectorXd Unknowns::set(const VectorXd& x) const {
  const std::vector<Value> values = unflatten(clamped(x));
  for (std::size_t k = 0; k < values.size(); ++k) parameters_[k].assign(values[k]);
  return flatten(values);
}

VectorXd Unknowns::free_to_move(const VectorXd& x, const VectorXd& step) const {
  VectorXd is_free(x.size());
  for (Index i = 0; i < x.size(); ++i) {
    const bool is_held = (x[i] <= low_[i] && step[i] < 0) || (x[i] >= high_[i] && step[i] > 0) || low_[i] == high_[i];
    is_free[i] = is_held ? 0 : 1;
  }
  return is_free;
}

VectorXd Unknowns::get_active_bounds(const VectorXd& x) const {
  VectorXd sides(x.size());
  for (Index i = 0; i < x.size(); ++i) sides[i] = x[i] <= low_[i] ? -1 : int{x[i] >= high_[i]};
  return sides;
}

std::vector<VectorXd> Unknowns::get_interior_neighbors(const VectorXd& x) const {
  const VectorXd sides = get_active_bounds(x);
  if (sides.isZero(0)) return {};
  const auto move_inward = [&](double min_distance) {
    return clamped(x - sides.cwiseProduct((2 * epsilon_ * x.cwiseAbs()).cwiseMax(min_distance)));
  };
  return {move_inward(std::pow(epsilon_, 4)), move_inward(4 * epsilon_)};
}

VectorXd Unknowns::snap_to_bounds(VectorXd x, MatrixXd inverse_hessian, double tolerance) const {
  for (double& entry : inverse_hessian.reshaped()) entry = std::isfinite(entry) ? entry : 0;
  for (Index i = 0; i < x.size(); ++i) {
    const double bound = x[i] - low_[i] <= high_[i] - x[i] ? low_[i] : high_[i];
    const VectorXd column = inverse_hessian.col(i);
    if (!(column[i] > 0 && std::abs(bound - x[i]) <= std::sqrt(tolerance) * std::sqrt(column[i]))) continue;
    x += (bound - x[i]) / column[i] * column;  // The other unknowns stay optimal.
    x[i] = bound;
    for (Index j = 0; j < x.size(); ++j) inverse_hessian.col(j) -= column[j] / column[i] * column;
    inverse_hessian.row(i).setZero();
  }
  return x;
}

std::vector<std::string> Unknowns::names() const {
  std::vector<std::string> all;
  for (int number = 1; const Parameter& p : parameters_) {
    const std::string name = p.name().empty() ? format_text("p{}", number) : p.name();
    for (Index i = 0; i < p.size(); ++i) all.push_back(p.shape().empty() ? name : format_text("{}[{}]", name, i));
    ++number;
  }
  return all;
}

void Unknowns::fail_unused(std::size_t parameter) const {
  const std::string& name = parameters_[parameter].name();
  throw_error(op_, "the function never uses {} (number {} in the list); use it inside the function, or leave it out",
              name.empty() ? "an unnamed parameter" : "the parameter " + name, parameter + 1);
}

void Unknowns::fail_at_start(const Value& result) const {
  const auto found = first_non_finite(result);
  throw_error(op_, "the function is not finite at the starting point: {}. Check the data, or start elsewhere",
              found ? found->message : "a slope or a square is NaN or infinite");
}

Fit Unknowns::finish(const Outcome& outcome, const VectorXd& best, double loss, MatrixXd covariance,
                     const FitOptions& options) const {
  Fit fit{outcome.converged, outcome.reason, outcome.iterations, loss, names()};
  const VectorXd stored = set(best);
  const VectorXd sides = get_active_bounds(stored);
  for (Index i = 0; i < covariance.rows(); ++i) {
    if (sides[i] == 0) continue;
    // A fixed unknown is a constant. An estimate on a bound is not normally distributed, and has no standard error.
    for (Index j = 0; j < covariance.rows(); ++j) {
      covariance(i, j) = covariance(j, i) = is_fixed(i) || is_fixed(j) ? 0 : NAN;
    }
  }
  for (Index i = 0; i < stored.size(); ++i) {
    fit.values.push_back(stored[i]);
    fit.active_bounds.push_back(static_cast<int>(sides[i]));
    if (covariance.size() > 0) fit.standard_errors.push_back(std::sqrt(covariance(i, i)));
  }
  if (covariance.size() > 0) {
    fit.covariance = array(std::span(covariance.data(), covariance.size()), {best.size(), best.size()});
  }
  fit.parameters = parameters_;
  if (fit.converged || !options.throw_on_failure) return fit;
  throw FitError(format_text("[{}] did not converge: {}. The parameters hold the best point found, with the loss {:g}; "
                             "check the model, or try another start",
                             op_, fit.reason, fit.loss),
                 fit);
}

}  // namespace backflow
