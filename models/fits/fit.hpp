// Optimizers that need no rate, and go on until they reach the optimum.
//   fit, unknowns, objective                a fit's result, its parameters as a vector, and its function
//   minimize                                L-BFGS
//   least_squares, levenberg_marquardt      least squares, on the QR of ../linear_system
//   verdict, curvature                      whether a point is a minimum, by the second derivatives there
#pragma once

#include <functional>
#include <iosfwd>

#include "../../engine/parameter.hpp"

namespace backflow {

/// Each element of the parameter stays from `low` to `high`. Either may be infinite.
struct Bound {
  Parameter parameter;
  double low, high;
};

struct FitOptions {
  Index max_iterations = 20000;
  bool throw_on_failure = true;
  /// For least_squares: each residual is already divided by its known error, so the covariance is not rescaled.
  /// With `huber`, it is still scaled up to the robust variance, but never down.
  bool known_errors = false;
  std::vector<Bound> bounds{};
  /// For least_squares: if above 0, a residual larger than this counts by its size, and not by its square.
  double huber = 0;
  /// For minimize: the loss is a negative log-likelihood, whose curvature gives standard errors.
  bool likelihood = false;
};

/// Its lists have an entry for each element of each parameter, in order.
struct Fit {
  /// The standard error of a scalar that is computed from the fitted parameters. It is NaN if the scalar depends on
  /// one that is on a bound.
  double error_of(const Value& value) const;

  bool converged = false;
  std::string reason{};
  Index iterations = 0;
  double loss = 0;  // For least_squares, it is the sum of the squared residuals.
  std::vector<std::string> names{};
  std::vector<double> values{};
  /// From least_squares, or from minimize with `likelihood`. They are infinite for what the data cannot determine,
  /// NaN for a value on a bound, and 0 for one that is fixed by low == high.
  std::vector<double> standard_errors{};
  Value covariance{};
  /// -1 for a value that lies on its low bound, 1 on its high bound, and else 0.
  std::vector<int> active_bounds{};
  std::vector<Parameter> parameters{};
};
std::ostream& operator<<(std::ostream& out, const Fit& fit);

/// A fit that did not converge. The parameters are left at the best point found.
struct FitError : Error {
  FitError(const std::string& message, Fit fit) : Error(message), fit(std::move(fit)) {}
  Fit fit;
};

/// Minimizes the sum of the squares of what `residuals` returns, by Levenberg and Marquardt's method.
Fit least_squares(const std::function<Value()>& residuals, const std::vector<Parameter>& parameters,
                  const FitOptions& options = {});

/// Minimizes a smooth scalar, by L-BFGS and Newton's method.
Fit minimize(const std::function<Value()>& loss, const std::vector<Parameter>& parameters,
             const FitOptions& options = {});

}  // namespace backflow
