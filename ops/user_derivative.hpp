// Users' derivatives may call `grad` themselves, as in `g * grad(sum(in[0] * in[0]), {in[0]})[0]`.
#pragma once

#include "../engine/primitive/basic_ops.hpp"
#include "../engine/primitive/primitive.hpp"

namespace backflow {

/// Within its scope ops build a graph, also inside a backward pass that keeps none.
class UserDerivativeScope {
 public:
  /// A new variable with the elements of x. Nothing else that the user's function gets depends on it, so a gradient
  /// with respect to it is a partial derivative. The outer pass's graph, if it keeps one, continues through it.
  Value make_variable(const Value& x) const {
    return outer_keeps_graph_ ? make_node(singleton<VariableOp>, {&x, 1}, x.shape(), x.dtype()) : stop_gradient(x);
  }

 private:
  bool outer_keeps_graph_ = context.grad_enabled;
  ScopedOverride<bool> enable_grad_{context.grad_enabled, true};
};

}  // namespace backflow
