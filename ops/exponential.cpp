// Exponentials, logarithms and powers.
#include "../engine/primitive/elementwise.hpp"
#include "math.hpp"

namespace backflow {

/// y = e^x; dy/dx = y.
struct Exp : Formula<1> {
  static constexpr std::string_view name = "exp";
  static constexpr bool derivative_may_raise = false;
  static auto compute_value(const auto& x) { return exp(x); }
  static auto compute_derivative(const auto& y, const auto& /*x*/) { return y; }
};
Value exp(Value x) { return apply_formula<Exp>(x); }

/// y = e^x - 1; dy/dx = e^x, since y + 1 would round a small derivative to 0.
struct Expm1 : Formula<1> {
  static constexpr std::string_view name = "expm1";
  using Companion = Exp;
  static auto compute_value(const auto& x) { return expm1(x); }
  static auto compute_derivative(const auto& /*y*/, const auto& x) { return exp(x); }
};
Value expm1(Value x) { return apply_formula<Expm1>(x); }

/// y = ln x; dy/dx = 1/x. At 0, y is -inf; below 0, y is NaN and the derivative is still 1/x.
struct Log : Formula<1> {
  static constexpr std::string_view name = "log";
  static auto compute_value(const auto& x) { return log(x); }
  static auto compute_derivative(const auto& /*y*/, const auto& x) { return 1 / x; }
};
Value log(Value x) { return apply_formula<Log>(x); }

/// y = ln(1 + x); dy/dx = 1 / (1 + x).
struct Log1p : Formula<1> {
  static constexpr std::string_view name = "log1p";
  static auto compute_value(const auto& x) { return log1p(x); }
  static auto compute_derivative(const auto& /*y*/, const auto& x) { return 1 / (1 + x); }
};
Value log1p(Value x) { return apply_formula<Log1p>(x); }

/// y = √x; dy/dx = 1 / 2y, which is infinite at 0.
struct Sqrt : Formula<1> {
  static constexpr std::string_view name = "sqrt";
  static auto compute_value(const auto& x) { return sqrt(x); }
  static auto compute_derivative(const auto& y, const auto& /*x*/) { return 0.5 / y; }
};
Value sqrt(Value x) { return apply_formula<Sqrt>(x); }

/// y = a^b; dy/da = b a^(b-1), but 0 where b is 0; dy/db = y ln a, but 0 where y is 0, and at 0^0.
struct Pow : Formula<2> {
  static constexpr std::string_view name = "pow";
  static auto compute_value(const auto& a, const auto& b) { return pow(a, b); }
  static auto compute_input_gradient(int i, const auto& g, const auto& y, const auto& a, const auto& b) {
    if (i == 0) return multiply_no_nan(g, multiply_no_nan(b, pow(a, b - 1)));
    return multiply_no_nan(g, multiply_no_nan(y, log(where(a == 0, where(b < 0, a, 1), a))));
  }
  static Value simplify(const Node& y) {
    const Value& a = y.inputs[0];
    const Value& b = y.inputs[1];
    if (b->flags.is_placeholder || b.size() != 1 || a.shape() != y.shape()) return {};
    if (b.item() == 1) return a;
    if (b.item() == 2) return square(a);
    return b.item() == 3 ? square(a) * a : Value();
  }
};
Value pow(Value x, Value y) { return apply_formula<Pow>(x, y); }

}  // namespace backflow
