#include "../../engine/primitive/elementwise.hpp"
#include "../math.hpp"
#include "networks.hpp"

namespace backflow {

constexpr double normal_density_at_0 = std::numbers::inv_sqrtpi / std::numbers::sqrt2;

/// y = Φ(x) + x φ(x); dy/dx = φ(x) (2 - x²). Beyond ±39, φ is exactly 0, and an infinite x would turn that into NaN.
struct GeluDerivative : Formula<1> {
  static constexpr std::string_view name = "gelu_derivative";
  static auto compute_value(const auto& x) {
    const auto clamped = where(x < -39, -39, where(39 < x, 39, x));
    return mul_add(clamped * normal_density_at_0, exp_of_negative_half_square(x), standard_normal_cdf(x));
  }
  static auto compute_derivative(const auto& /*y*/, const auto& x) {
    return multiply_no_nan(normal_density_at_0 * exp(-0.5 * x * x), 2 - x * x);
  }
};

/// y = x Φ(x).
struct Gelu : Formula<1> {
  static constexpr std::string_view name = "gelu";
  using Companion = GeluDerivative;
  static auto compute_value(const auto& x) { return where(x < -39, -39, x) * standard_normal_cdf(x); }
  static auto compute_derivative(const auto& /*y*/, const auto& x) { return evaluate<GeluDerivative>(x); }
};
Value gelu(Value x) { return apply_formula<Gelu>(x); }

}  // namespace backflow
