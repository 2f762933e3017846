// + - * / and square. Those whose derivatives are exact are inline, so that scalar code makes no call for them. The
// operands are passed by value, so that a temporary is moved into the graph.
#pragma once

#include "formula.hpp"

namespace backflow {
namespace formulas {

struct Add : Formula<2> {
  static constexpr std::string_view name = "add";
  static constexpr bool is_cheap = true;
  static auto compute_value(const auto& a, const auto& b) { return a + b; }
  static auto compute_input_gradient(int /*i*/, const auto& g, const auto&... /*y, a, b*/) { return g; }
};

struct Subtract : Formula<2> {
  static constexpr std::string_view name = "subtract";
  static constexpr bool is_cheap = true;
  static auto compute_value(const auto& a, const auto& b) { return a - b; }
  static auto compute_input_gradient(int i, const auto& g, const auto&... /*y, a, b*/) { return i == 0 ? g : -g; }
};

struct Negate : Formula<1> {
  static constexpr std::string_view name = "negate";
  static auto compute_value(const auto& x) { return -x; }
  static auto compute_input_gradient(int /*i*/, const auto& g, const auto&... /*y, x*/) { return -g; }
};

/// y = ab; dy/da = b, dy/db = a.
struct Multiply : Formula<2> {
  static constexpr std::string_view name = "multiply";
  static constexpr bool is_cheap = true;
  static auto compute_value(const auto& a, const auto& b) { return a * b; }
  static auto compute_input_gradient(int i, const auto& g, const auto& /*y*/, const auto& a, const auto& b) {
    return multiply_no_nan(g, i == 0 ? b : a);
  }
};

/// y = x²; dy/dx = 2x.
struct Square : Formula<1> {
  static constexpr std::string_view name = "square";
  static constexpr bool is_cheap = true;
  static auto compute_value(const auto& x) { return x * x; }
  static auto compute_input_gradient(int /*i*/, const auto& g, const auto& /*y*/, const auto& x) {
    return multiply_no_nan(2 * g, x);
  }
};

}  // namespace formulas

/// The arithmetic ops, for the functions below and for the compiler's rewrites.
struct ArithmeticOps {
  const Operation *add, *subtract, *multiply, *divide, *negate, *square, *multiply_no_nan, *multiply_no_nan_both;
  const Operation *multiply_add, *multiply_subtract, *subtract_product;  // These are ab + c, ab - c and c - ab.
};
extern const ArithmeticOps arithmetic;

template <class F>
BACKFLOW_SCALAR_INLINE Value apply_arithmetic(const Operation* op, std::same_as<Value> auto&... operands) {
  if (can_make_scalar_node(operands...)) return apply_scalar_formula<F>(*op, operands...);
  return apply_elementwise(*op, std::array<const Node*, F::arity>{&operands.node()...});
}

BACKFLOW_SCALAR_INLINE Value operator+(Value a, Value b) {
  return apply_arithmetic<formulas::Add>(arithmetic.add, a, b);
}
BACKFLOW_SCALAR_INLINE Value operator-(Value a, Value b) {
  return apply_arithmetic<formulas::Subtract>(arithmetic.subtract, a, b);
}
BACKFLOW_SCALAR_INLINE Value operator*(Value a, Value b) {
  return apply_arithmetic<formulas::Multiply>(arithmetic.multiply, a, b);
}
BACKFLOW_SCALAR_INLINE Value operator-(Value x) { return apply_arithmetic<formulas::Negate>(arithmetic.negate, x); }
BACKFLOW_SCALAR_INLINE Value square(Value x) { return apply_arithmetic<formulas::Square>(arithmetic.square, x); }
Value operator/(Value a, Value b);
Value operator+(const Value& x);

/// An empty `a` counts as 0 in += and -=.
BACKFLOW_SCALAR_INLINE Value& operator+=(Value& a, Value b) {
  return a = a.is_null() ? +b : apply_arithmetic<formulas::Add>(arithmetic.add, a, b);
}
BACKFLOW_SCALAR_INLINE Value& operator-=(Value& a, Value b) {
  return a = a.is_null() ? -b : apply_arithmetic<formulas::Subtract>(arithmetic.subtract, a, b);
}
BACKFLOW_SCALAR_INLINE Value& operator*=(Value& a, Value b) {
  return a = apply_arithmetic<formulas::Multiply>(arithmetic.multiply, a, b);
}
Value& operator/=(Value& a, Value b);

}  // namespace backflow
