// check_gradients.
#include "calculus.hpp"

#include <cmath>

#include "../engine/primitive/basic_ops.hpp"
#include "../engine/support/throw_error.hpp"
#include "random.hpp"

namespace backflow {
namespace {

using ValueFunction = std::function<Value(const std::vector<Value>&)>;

/// A scalar that depends on each element of y with a distinct weight, determined by `seed`.
Value compute_weighted_sum(const Value& y, int seed) {
  return sum(y * (0.5 + Random(seed).uniform(y.shape(), y.dtype())));
}

/// A central difference, and a bound on its rounding error.
struct CentralDifference {
  CentralDifference(const std::function<double(double)>& f, double point, double h) {
    const double f_plus = f(point + h);
    const double f_minus = f(point - h);
    derivative = (f_plus - f_minus) / (2 * h);
    rounding_error = 1e-14 * (std::abs(f_plus) + std::abs(f_minus)) / h;
  }
  double derivative, rounding_error;
};

void check_derivatives(const ValueFunction& f, const std::vector<Value>& inputs, double tolerance,
                       std::string_view derivative_name) {
  const std::vector<Value> gradients = grad(f(inputs), inputs);
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const std::vector<double> analytic = gradients[k].to_vector();
    const std::vector<double> point = inputs[k].to_vector();
    for (std::size_t i = 0; i < point.size(); ++i) {
      const auto evaluate_at = [&](double t) {
        std::vector<double> x = point;
        x[i] = t;
        std::vector<Value> perturbed = inputs;
        perturbed[k] = array(x, inputs[k].shape());
        return f(perturbed).item();
      };
      const double h = 1e-5 * (point[i] == 0 ? 1 : std::abs(point[i]));
      const CentralDifference coarse(evaluate_at, point[i], 2 * h);
      const CentralDifference fine(evaluate_at, point[i], h);
      const double max_error = tolerance * std::abs(fine.derivative) + std::abs(fine.derivative - coarse.derivative) +
                               fine.rounding_error + 1e-10;
      if (std::abs(analytic[i] - fine.derivative) <= max_error) continue;
      throw_error("check_gradients", "the {} for element {} of input {}, at {}, is {}, but finite differences give {}",
                  derivative_name, i, k, point[i], analytic[i], fine.derivative);
    }
  }
}

}  // namespace

void check_gradients(const ValueFunction& f, const std::vector<Value>& inputs, const GradientCheck& options) {
  std::vector<Value> points;
  for (const Value& x : inputs) {
    if (x.dtype() != Dtype::f64)
      throw_error("check_gradients",
                  "an input has dtype f32, whose precision is too low for finite differences; use f64");
    points.push_back(array(x.to_vector(), x.shape()));
  }
  const ValueFunction scalar_function = [&](const std::vector<Value>& xs) { return compute_weighted_sum(f(xs), 0); };
  check_derivatives(scalar_function, points, options.tolerance, "first derivative");
  if (options.order < 2) return;
  const ValueFunction gradient_function = [&](const std::vector<Value>& xs) {
    Value total = 0;
    for (int seed = 1; const Value& g : grad(scalar_function(xs), xs)) total += compute_weighted_sum(g, seed++);
    return total;
  };
  check_derivatives(gradient_function, points, options.tolerance, "second derivative");
}

}  // namespace backflow
