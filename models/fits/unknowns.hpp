#pragma once

#include <Eigen/Core>
#include <cfloat>

#include "../../engine/support/floating_point.hpp"
#include "fit.hpp"

namespace backflow {

using Eigen::MatrixXd, Eigen::VectorXd;

/// How a search ended.
struct Outcome {
  bool converged;
  std::string reason;
  Index iterations = 0;
};
inline constexpr const char* out_of_iterations = "it ran out of iterations; raise the option max_iterations";

/// A fit's trainable parameters, seen as one vector of doubles that lies between two others.
class Unknowns {
 public:
  Unknowns(std::string_view op, std::vector<Parameter> parameters, const std::vector<Bound>& bounds);

  const std::vector<Parameter>& parameters() const { return parameters_; }
  const VectorXd& start() const { return start_; }
  /// Assigns x, brought within the bounds and rounded to the parameters' types, and returns that.
  VectorXd set(const VectorXd& x) const;
  VectorXd clamped(const VectorXd& x) const;
  /// 0 for each unknown that lies on a bound which `step` would take it past, and else 1.
  VectorXd free_to_move(const VectorXd& x, const VectorXd& step) const;
  /// -1 for each unknown on its low bound, 1 on its high bound, and else 0.
  VectorXd get_active_bounds(const VectorXd& x) const;
  /// 1 for each unknown that is on neither bound, and else 0.
  VectorXd get_interior_mask(const VectorXd& x) const { return 1 - get_active_bounds(x).array().abs(); }
  bool is_fixed(Index i) const { return low_[i] == high_[i]; }
  bool has_bounds() const { return low_.maxCoeff() > -INFINITY || high_.minCoeff() < INFINITY; }
  /// Points just inside the bounds that x is on, nearest first. Their derivatives replace those that are not
  /// finite at x, such as that of sqrt at 0.
  std::vector<VectorXd> get_interior_neighbors(const VectorXd& x) const;
  /// Moves unknowns of a minimum x onto their bounds, where each move dx has dxᵀ H dx <= `tolerance`. A search that
  /// converges to a bound with a zero gradient there would otherwise end a rounding error short of it.
  VectorXd snap_to_bounds(VectorXd x, MatrixXd inverse_hessian, double tolerance) const;
  /// A vector cut into values of the parameters' shapes and types; and the way back.
  std::vector<Value> unflatten(const VectorXd& x) const;
  static VectorXd flatten(const std::vector<Value>& values);
  /// The relative spacing of the coarsest type among them.
  double epsilon() const { return epsilon_; }
  /// The smallest normal number of that type.
  double get_min_normal() const { return epsilon_ > DBL_EPSILON ? FLT_MIN : DBL_MIN; }
  std::string name_of(Index i) const { return names()[i]; }

  /// Throws if the function never uses the parameter at this place in the list.
  [[noreturn]] void fail_unused(std::size_t parameter) const;
  [[noreturn]] void fail_at_start(const Value& result) const;
  /// Leaves the parameters at `best`, and returns or throws the fit. The covariance may be empty; its entries for
  /// unknowns on a bound are ignored.
  Fit finish(const Outcome& outcome, const VectorXd& best, double loss, MatrixXd covariance,
             const FitOptions& options) const;

 private:
  std::vector<std::string> names() const;
  void apply(const Bound& bound);

  FloatingPointGuard floating_point_;  // A search probes points where the function is not finite.
  std::string_view op_;
  std::vector<Parameter> parameters_;
  VectorXd start_, low_, high_;
  double epsilon_ = 0;
};

}  // namespace backflow
