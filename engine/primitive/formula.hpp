// An elementwise op is declared as a formula: a struct that derives from Formula, with these static members.
//   name                                   the name in dumps and errors
//   compute_value(x...)                    a template for doubles and SIMD vectors, or a function of doubles only
//   compute_derivative(y, x)               dy/dx, if there is one input: a template for doubles and Values
//   compute_input_gradient(i, g, y, x...)  otherwise, the gradient of input i, given the gradient g of y
// Optional members are a `Companion` formula that shares most of its work, `simplify`, `depends_on_input` and
// `can_store_derivatives`.
#pragma once

#include "../node.hpp"

namespace backflow {

/// a × b, but 0 where a is 0, even if b is infinite or NaN. The chain rule multiplies a gradient and a derivative so.
inline double multiply_no_nan(double a, double b) { return a == 0 ? 0 : a * b; }
Value multiply_no_nan(Value a, Value b);

template <int input_count = 1>
struct Formula {
  static constexpr int arity = input_count;
  static constexpr bool is_differentiable = true;
  /// A cheap op gets a kernel for each combination of operand sources, since a separate load would be noticeable.
  static constexpr bool is_cheap = false;
  /// Set it to false if the derivative raises no floating-point exception that the value does not. That saves a guard.
  static constexpr bool derivative_may_raise = true;
  static constexpr unsigned sensitive_inputs = 0;  // See RewriteTraits.
};

template <class F, class T>
T compute_formula_gradient(int i, const T& g, const T& y, const std::same_as<T> auto&... x) {
  if constexpr (requires { F::compute_derivative(y, x...); }) {
    return multiply_no_nan(g, F::compute_derivative(y, x...));
  } else {
    return F::compute_input_gradient(i, g, y, x...);
  }
}

/// Applies F to f64 scalars, and stores its derivatives in the node. It moves from the operands.
template <class F>
BACKFLOW_SCALAR_INLINE Value apply_scalar_formula(const Operation& op, std::same_as<Value> auto&... operands) {
  const double y = F::compute_value(operands->result.get_scalar()...);
  LocalDerivatives derivatives = no_local_derivatives;
  if constexpr (F::is_differentiable) {
    derivatives[0] = compute_formula_gradient<F>(0, 1.0, y, operands->result.get_scalar()...);
    if (F::arity > 1) derivatives[1] = compute_formula_gradient<F>(1, 1.0, y, operands->result.get_scalar()...);
  }
  if constexpr (requires { F::can_store_derivatives; }) {
    if (!F::can_store_derivatives(y, derivatives)) derivatives = no_local_derivatives;
  }
  return make_scalar_node<F::is_differentiable>(op, y, derivatives, operands...);
}

/// Applies an elementwise op to any operands, which it first brings to one dtype and shape.
Value apply_elementwise(const Operation& op, std::span<const Node* const> operands);

}  // namespace backflow
