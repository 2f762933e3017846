// Generates a Primitive from a formula. formula.hpp lists a formula's members.
#pragma once

#include "../kernels/elementwise.hpp"
#include "../support/floating_point.hpp"
#include "basic_ops.hpp"
#include "broadcasting.hpp"

namespace backflow {

template <class F, class Inputs = std::make_integer_sequence<int, F::arity>>
struct ElementwiseOp;

template <class F, int... i>
struct ElementwiseOp<F, std::integer_sequence<int, i...>> final : Primitive {
  constexpr ElementwiseOp()
      : Primitive(F::name.data(), {.is_differentiable = F::is_differentiable, .is_elementwise = true},
                  {.sensitive_inputs = F::sensitive_inputs}) {}

  void compute_forward(Tensor& y, std::span<const Value> x) const override {
    if (y.size() == 1) return y.set(0, F::compute_value(x[i]->result.at(0)...));
    y.allocate();
    run_elementwise(elementwise_kernels<F>, get_view(y), std::array{get_view(x[i]->result)...});
  }

  InputGradients compute_vjp(const Value& y, const Value& g, InputMask required) const override {
    if constexpr (F::is_differentiable) {
      return compute_elementwise_vjp(y, g, required, [](int input, const Value& gradient, const Value& result) {
        return compute_formula_gradient<F>(input, gradient, result, result->inputs[i]...);
      });
    }
    return {};
  }

  const ElementwiseKernels* get_elementwise_kernels() const override { return &elementwise_kernels<F>; }

  Value simplify(const Node& y) const override {
    if constexpr (requires { F::simplify; }) return F::simplify(y);
    return {};
  }
  bool depends_on_input(const Node& y, int input, Index element) const override {
    if constexpr (requires { F::depends_on_input; }) return F::depends_on_input(y, input, element);
    return true;
  }
};

/// Applies F's op. It may move from the operands, but not if it throws.
template <class F>
Value apply_formula(std::same_as<Value> auto&... operands) {
  const Operation& op = singleton<ElementwiseOp<F>>;
  if constexpr (F::arity <= 2) {
    if (can_make_scalar_node(operands...)) {
      if constexpr (!F::derivative_may_raise || !F::is_differentiable) return apply_scalar_formula<F>(op, operands...);
      const FloatingPointGuard floating_point;  // A derivative may be infinite where the value is not, as in sqrt(0).
      return apply_scalar_formula<F>(op, operands...);
    }
  }
  return apply_elementwise(op, std::array<const Node*, F::arity>{&operands.node()...});
}

/// F on doubles, SIMD vectors or Values, for use in another formula.
template <class F, class T>
T evaluate(T first, std::same_as<T> auto... rest) {
  if constexpr (std::same_as<T, Value>) {
    return apply_formula<F>(first, rest...);
  } else {
    return F::compute_value(first, rest...);
  }
}

}  // namespace backflow
