#pragma once

#include <memory>

#include "../engine/node.hpp"
#include "../engine/support/watched.hpp"

namespace backflow {

struct Features;

struct LinearRegressionOptions {
  bool intercept = true;
};

/// Plain gradient descent on the mean squared error, from zeros.
struct Descent {
  double rate = 0.01;
  Index steps = 2000;
};

/// y ≈ x · weights + intercept, where x is [rows] for one feature, or [rows, features].
class LinearRegression {
 public:
  explicit LinearRegression(LinearRegressionOptions options = {}) : options_(options) {}

  /// Finds the least-squares optimum, however the columns are scaled. Columns that repeat others share their weight,
  /// a constant one gets none, and the standard errors of such weights are infinite.
  LinearRegression& fit(const Value& x, const Value& y);
  /// Follows the gradient instead, as the lesson does. It leaves no standard errors.
  LinearRegression& fit(const Value& x, const Value& y, const Descent& descent);
  Value predict(const Value& x) const;

  const std::vector<double>& weights() const { return weights_; }
  double intercept() const { return intercept_; }
  const std::vector<double>& standard_errors() const { return standard_errors_; }
  double intercept_standard_error() const { return intercept_standard_error_; }
  /// On the rows that it was fitted on. With no intercept, R² is measured from 0 and not from the mean.
  double loss() const { return loss_; }
  double r_squared() const { return r_squared_; }

 private:
  void score(const Value& y, double loss);

  LinearRegressionOptions options_;
  std::shared_ptr<const Features> features_;
  std::vector<double> weights_, standard_errors_;
  double intercept_ = 0, intercept_standard_error_ = 0, loss_ = 0, r_squared_ = 0;
  Watched watched_;
};

}  // namespace backflow
