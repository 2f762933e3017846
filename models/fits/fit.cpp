#include "fit.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ostream>

#include "../../engine/primitive/basic_ops.hpp"
#include "../../engine/support/throw_error.hpp"

namespace backflow {
namespace {

/// Whether `value` depends on an element on a bound, although its derivative there is 0, as that of k² is at k = 0.
/// This evaluates the derivative again with each such element perturbed into the feasible region.
bool depends_on_bounded_element(const Fit& fit, const Value& value) try {
  for (std::size_t index = 0; const Parameter& p : fit.parameters) {
    for (Index i = 0; i < p.size(); ++i, ++index) {
      if (!std::isnan(fit.standard_errors[index])) continue;
      std::vector<double> elements = p.to_vector();
      elements[i] -= fit.active_bounds[index] * 1e-3 * (elements[i] == 0 ? 1 : std::abs(elements[i]));
      const Value perturbed = astype(array(elements, p.shape()), p.dtype());
      const Value result = substitute_values(value, std::array{p.value()}, {&perturbed, 1});
      if (grad(result, {perturbed})[0].to_vector()[i] != 0) return true;
    }
  }
  return false;
} catch (const Error&) {  // The element reached an op that cannot be evaluated at its new value.
  return true;
}

}  // namespace

/// To first order, the variance of f(p) is gᵀ C g, where g is its gradient.
double Fit::error_of(const Value& value) const {
  if (covariance.is_null()) {
    throw_error("error_of", "this fit has no covariance; use least_squares, or minimize with `likelihood`");
  }
  std::vector<double> now;
  std::vector<double> slopes;
  bool reached = false;
  const auto gradients = compute_reached_gradients(value, parameters, {"error_of", false});
  for (std::size_t k = 0; k < parameters.size(); ++k) {
    reached |= !gradients[k].is_null();
    now.append_range(parameters[k].to_vector());
    slopes.append_range(gradients[k].is_null() ? std::vector<double>(parameters[k].size()) : gradients[k].to_vector());
  }
  if (!reached) throw_error("error_of", "the value depends on none of the fit's parameters; build it from them");
  if (now != values) {
    throw_error("error_of", "the parameters have changed since the fit; assign the fit's values to them again");
  }
  for (std::size_t i = 0; i < slopes.size(); ++i) {
    if (std::isnan(standard_errors[i]) && slopes[i] != 0) return NAN;
  }
  if (depends_on_bounded_element(*this, value)) return NAN;
  double variance = 0;
  for (const double* entry = covariance.elements<double>().data(); const double a : slopes) {
    for (const double b : slopes) {
      if (a != 0 && b != 0 && std::isinf(*entry)) return INFINITY;
      if (a != 0 && b != 0 && *entry != 0) variance += a * b * *entry;
      ++entry;
    }
  }
  return std::sqrt(std::max(variance, 0.0));
}

std::ostream& operator<<(std::ostream& out, const Fit& fit) {
  constexpr std::size_t most_shown = 30;
  out << format_text("{} after {} iterations: {}\nloss {:.10g}\n", fit.converged ? "converged" : "NOT converged",
                     fit.iterations, fit.reason, fit.loss);
  std::size_t width = 0;
  for (const std::string& name : fit.names) width = std::max(width, name.size());
  for (std::size_t i = 0; i < std::min(fit.values.size(), most_shown); ++i) {
    out << format_text("  {:{}} = {:<13.8g}", fit.names[i], width, fit.values[i]);
    if (fit.active_bounds[i] != 0) {
      out << (fit.active_bounds[i] < 0 ? " on its low bound" : " on its high bound");
    } else if (!fit.standard_errors.empty()) {
      out << format_text(" ± {:.3g}", fit.standard_errors[i]);
    }
    out << '\n';
  }
  if (fit.values.size() > most_shown) out << format_text("  and {} more\n", fit.values.size() - most_shown);
  return out;
}

}  // namespace backflow
