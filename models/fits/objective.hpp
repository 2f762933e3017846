#pragma once

#include <optional>

#include "../../engine/compiler/compile.hpp"
#include "unknowns.hpp"

namespace backflow {

/// A function of a fit's parameters. It is compiled if it can be, and run eagerly if it branches on values.
class FitFunction {
 public:
  FitFunction(const CompiledFunction::Body& body, const CompileOptions& options)
      : body_(body), compiled_(body, options) {}

  /// It gives no results at a point where an op is not defined.
  std::vector<Value> operator()(std::span<const Value> arguments = {});

 private:
  CompiledFunction::Body body_;
  CompiledFunction compiled_;
  bool branches_ = false;
};

/// The loss and its gradient at a point. The loss is infinite wherever either is not finite, except that a
/// derivative may be infinite on a bound.
struct Sample {
  VectorXd x, gradient;
  double loss;
  /// The unknowns on a bound whose derivative is infinite and does not hold them there. No quadratic model describes
  /// them, so their entries of `gradient` are 0, and only comparing losses moves them.
  std::vector<Index> singular_indices{};
};

/// A loss, with its first and second derivatives.
class Objective {
 public:
  Objective(const Unknowns& unknowns, const std::function<Value()>& loss);

  Sample at(const VectorXd& x);
  /// 0 for each unknown that is held at this point, and else 1.
  VectorXd get_free_mask(const Sample& point) const;
  /// The Hessian at a point, times v, for the free unknowns.
  VectorXd hessian_times(const Sample& point, const VectorXd& v);
  /// How much of a change in this loss may be rounding.
  double blur(double loss) const { return 16 * unknowns.epsilon() * std::abs(loss); }

  const Unknowns& unknowns;
  Index held_index = -1;  // If it is not -1, a search leaves this unknown as it is.

 private:
  void replace_non_finite_derivatives(Sample& sample);

  FitFunction gradients_and_loss_, curvature_;
  bool has_second_derivatives_ = true;
};

/// Moves `point` to a minimum, if it can within so many iterations.
Outcome descend_to_minimum(Objective& objective, Sample& point, Index most_iterations);

}  // namespace backflow
