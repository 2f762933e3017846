#pragma once

#include "objective.hpp"

namespace backflow {

/// The Hessian at a point, as directions that are conjugate: each is independent of the others in the quadratic
/// model. Their curvatures come from exact products, one at a time, and so keep digits that the matrix would lose.
struct Curvature {
  struct Direction {
    VectorXd p, hessian_times_p;
    double curvature;
  };

  /// Up to this many unknowns, all directions are worked out. Beyond, only those that conjugate gradients finds.
  static constexpr Index most_in_full = 300;

  /// It leaves out the unknowns whose entry of `free_mask` is 0.
  Curvature(Objective& objective, const Sample& point, VectorXd free_mask, bool in_full);

  /// The step to the model's least value, along the directions that curve up.
  VectorXd newton_step() const;
  /// The inverse of the Hessian. It is infinite for unknowns that take part in a direction that does not curve up.
  MatrixXd inverse() const;

  VectorXd is_free, gradient;
  VectorXd diagonal;  // It is empty unless all directions were worked out.
  std::vector<Direction> upward, doubtful;

 private:
  void add(Objective& objective, const Sample& point, VectorXd p);
  void add_krylov_directions(Objective& objective, const Sample& point, VectorXd residual);
};

}  // namespace backflow
