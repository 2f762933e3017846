// Trigonometric functions, in radians.
#include "../engine/primitive/elementwise.hpp"
#include "math.hpp"

namespace backflow {

struct Cos : Formula<1> {
  static constexpr std::string_view name = "cos";
  static auto compute_value(const auto& x) { return cos(x); }
  static auto compute_derivative(const auto& /*y*/, const auto& x) { return -sin(x); }
};
Value cos(Value x) { return apply_formula<Cos>(x); }

struct Sin : Formula<1> {
  static constexpr std::string_view name = "sin";
  static constexpr bool derivative_may_raise = false;
  using Companion = Cos;
  static auto compute_value(const auto& x) { return sin(x); }
  static auto compute_derivative(const auto& /*y*/, const auto& x) { return cos(x); }
};
Value sin(Value x) { return apply_formula<Sin>(x); }

/// dy/dx = 1 + y².
struct Tan : Formula<1> {
  static constexpr std::string_view name = "tan";
  static auto compute_value(const auto& x) { return tan(x); }
  static auto compute_derivative(const auto& y, const auto& /*x*/) { return 1 + y * y; }
};
Value tan(Value x) { return apply_formula<Tan>(x); }

/// dy/dx = 1 / (1 + x²).
struct Atan : Formula<1> {
  static constexpr std::string_view name = "atan";
  static auto compute_value(const auto& x) { return atan(x); }
  static auto compute_derivative(const auto& /*y*/, const auto& x) { return 1 / (1 + x * x); }
};
Value atan(Value x) { return apply_formula<Atan>(x); }

}  // namespace backflow
