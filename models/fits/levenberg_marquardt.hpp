#pragma once

#include <optional>

#include "../linear_system.hpp"
#include "unknowns.hpp"

namespace backflow {

/// A least-squares problem, linearized at x, with the unknowns that a bound holds taken out.
struct Linearized {
  Linearized(const Unknowns& unknowns, VectorXd at, const LinearSystem& whole);

  bool has_full_rank() const { return static_cast<double>(newton.rank) == is_free.sum(); }

  /// The Gauss-Newton problem for the unknowns that are on no bound.
  Solution solve_interior(const Unknowns& unknowns) const {
    return {system.holding(unknowns.get_interior_mask(x), VectorXd::Zero(x.size())), unknowns.epsilon()};
  }

  VectorXd x, is_free;
  LinearSystem system;
  Solution newton;   // Its x is minus the Gauss-Newton step.
  VectorXd lengths;  // These are of the Jacobian's columns.
  double size;       // This is the norm of the residuals.
  double removable;  // The Gauss-Newton step would remove this part of that, which is 0 at an optimum.
  double noise;      // Rounding the parameters that are on no bound does this much to the residuals.
};

/// It gives nothing where the residuals or their slopes are not finite.
using Linearize = std::function<std::optional<Linearized>(const VectorXd&)>;

/// Moves `best` to where the gradient vanishes, if it can within so many iterations.
Outcome levenberg_marquardt(const Unknowns& unknowns, const Linearize& linearize, Linearized& best,
                            Index most_iterations);

}  // namespace backflow
