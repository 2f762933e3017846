// Smooth activations. All are computed from e = exp(-|x|), which cannot overflow. The derivatives of tanh and sigmoid
// are separate ops, because 1 - y² and y (1 - y) round to 0 long before the exact derivatives do.
#include "../engine/primitive/elementwise.hpp"
#include "math.hpp"

namespace backflow {

struct TanhDerivative : Formula<1> {
  static constexpr std::string_view name = "tanh_derivative";
  static auto compute_value(const auto& x) { return sech_squared(x); }
  static auto compute_derivative(const auto& y, const auto& x) { return -2 * tanh(x) * y; }
};

struct Tanh : Formula<1> {
  static constexpr std::string_view name = "tanh";
  using Companion = TanhDerivative;
  static auto compute_value(const auto& x) { return tanh(x); }
  static auto compute_derivative(const auto& /*y*/, const auto& x) { return evaluate<TanhDerivative>(x); }
};
Value tanh(Value x) { return apply_formula<Tanh>(x); }

struct SigmoidDerivative : Formula<1> {
  static constexpr std::string_view name = "sigmoid_derivative";
  static auto compute_value(const auto& x) {
    const auto e = exp_of_negative_abs(x);
    const auto d = 1 / (1 + e);
    return e * d * d;
  }
  static auto compute_derivative(const auto& y, const auto& x) { return -tanh(0.5 * x) * y; }
};

/// y = 1 / (1 + e^-x).
struct Sigmoid : Formula<1> {
  static constexpr std::string_view name = "sigmoid";
  static constexpr bool derivative_may_raise = false;
  using Companion = SigmoidDerivative;
  static auto compute_value(const auto& x) {
    const auto e = exp_of_negative_abs(x);
    return where(x < 0, e, 1) * (1 / (1 + e));
  }
  static auto compute_derivative(const auto& /*y*/, const auto& x) { return evaluate<SigmoidDerivative>(x); }
};
Value sigmoid(Value x) { return apply_formula<Sigmoid>(x); }

/// y = ln(1 + e^x) = max(x, 0) + ln(1 + e); dy/dx = sigmoid(x).
struct Softplus : Formula<1> {
  static constexpr std::string_view name = "softplus";
  static constexpr bool derivative_may_raise = false;
  using Companion = Sigmoid;
  static auto compute_value(const auto& x) {
    return zero_if(x < 0, x) + log1p_on_unit_interval(exp_of_negative_abs(x));
  }
  static auto compute_derivative(const auto& /*y*/, const auto& x) { return evaluate<Sigmoid>(x); }
};
Value softplus(Value x) { return apply_formula<Softplus>(x); }

}  // namespace backflow
