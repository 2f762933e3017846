// Functions whose value is computed on doubles, one element at a time.
#include "../engine/kernels/special_functions.hpp"
#include "../engine/primitive/elementwise.hpp"
#include "math.hpp"

namespace backflow {

using std::numbers::inv_sqrtpi, std::numbers::sqrt2;

/// dy/dx = 2 e^(-x²) / √π.
struct Erf : Formula<1> {
  static constexpr std::string_view name = "erf";
  static double compute_value(double x) { return std::erf(x); }
  static auto compute_derivative(const auto& /*y*/, const auto& x) { return 2 * inv_sqrtpi * exp(-x * x); }
};
Value erf(Value x) { return apply_formula<Erf>(x); }

/// y = 1 - erf(x).
struct Erfc : Formula<1> {
  static constexpr std::string_view name = "erfc";
  static double compute_value(double x) { return std::erfc(x); }
  static auto compute_derivative(const auto& y, const auto& x) { return -Erf::compute_derivative(y, x); }
};
Value erfc(Value x) { return apply_formula<Erfc>(x); }

/// y = Φ(x); dy/dx = φ(x).
struct NormalCdf : Formula<1> {
  static constexpr std::string_view name = "normal_cdf";
  static double compute_value(double x) { return compute_normal_cdf(x); }
  static auto compute_derivative(const auto& /*y*/, const auto& x) { return (inv_sqrtpi / sqrt2) * exp(-0.5 * x * x); }
};
Value normal_cdf(Value x) { return apply_formula<NormalCdf>(x); }

/// dy/dx = 1 / √(1 - x²), factored so that it is accurate near ±1.
struct Asin : Formula<1> {
  static constexpr std::string_view name = "asin";
  static double compute_value(double x) { return std::asin(x); }
  static auto compute_derivative(const auto& /*y*/, const auto& x) { return 1 / sqrt((1 - x) * (1 + x)); }
};
Value asin(Value x) { return apply_formula<Asin>(x); }

struct Acos : Formula<1> {
  static constexpr std::string_view name = "acos";
  static double compute_value(double x) { return std::acos(x); }
  static auto compute_derivative(const auto& y, const auto& x) { return -Asin::compute_derivative(y, x); }
};
Value acos(Value x) { return apply_formula<Acos>(x); }

struct Sinh : Formula<1> {
  static constexpr std::string_view name = "sinh";
  static double compute_value(double x) { return std::sinh(x); }
  static auto compute_derivative(const auto& /*y*/, const auto& x) { return cosh(x); }
};
Value sinh(Value x) { return apply_formula<Sinh>(x); }

struct Cosh : Formula<1> {
  static constexpr std::string_view name = "cosh";
  static double compute_value(double x) { return std::cosh(x); }
  static auto compute_derivative(const auto& /*y*/, const auto& x) { return sinh(x); }
};
Value cosh(Value x) { return apply_formula<Cosh>(x); }

struct Log2 : Formula<1> {
  static constexpr std::string_view name = "log2";
  static double compute_value(double x) { return std::log2(x); }
  static auto compute_derivative(const auto& /*y*/, const auto& x) { return std::numbers::log2e / x; }
};
Value log2(Value x) { return apply_formula<Log2>(x); }

struct Log10 : Formula<1> {
  static constexpr std::string_view name = "log10";
  static double compute_value(double x) { return std::log10(x); }
  static auto compute_derivative(const auto& /*y*/, const auto& x) { return std::numbers::log10e / x; }
};
Value log10(Value x) { return apply_formula<Log10>(x); }

struct Floor : Formula<1> {
  static constexpr std::string_view name = "floor";
  static constexpr unsigned sensitive_inputs = all_inputs;
  static double compute_value(double x) { return std::floor(x); }
  template <class T>
  static T compute_derivative(const T& /*y*/, const T& /*x*/) {
    return 0;
  }
};
Value floor(Value x) { return apply_formula<Floor>(x); }

/// Its inputs are the order, which gets no gradient, and x.
struct Polygamma : Formula<2> {
  static constexpr std::string_view name = "polygamma";
  static double compute_value(double order, double x) { return compute_polygamma(static_cast<int>(order), x); }
  static auto compute_input_gradient(int i, const auto& g, const auto& /*y*/, const auto& order, const auto& x) {
    return i == 0 ? 0 * g : multiply_no_nan(g, evaluate<Polygamma>(order + 1, x));
  }
};

struct Lgamma : Formula<1> {
  static constexpr std::string_view name = "lgamma";
  static double compute_value(double x) { return compute_lgamma(x); }
  template <class T>
  static T compute_derivative(const T& /*y*/, const T& x) {
    return evaluate<Polygamma>(T(0), x);
  }
};
Value lgamma(Value x) { return apply_formula<Lgamma>(x); }

/// y = atan2(a, b); dy/da = b / r² and dy/db = -a / r², divided in two steps so that r² cannot overflow. Both are 0 at
/// the origin.
struct Atan2 : Formula<2> {
  static constexpr std::string_view name = "atan2";
  static constexpr unsigned sensitive_inputs = all_inputs;
  static double compute_value(double a, double b) { return std::atan2(a, b); }
  static auto compute_input_gradient(int i, const auto& g, const auto& /*y*/, const auto& a, const auto& b) {
    const auto r = hypot(a, b);
    return multiply_no_nan(g, multiply_no_nan(where(r == 0, 0, (i == 0 ? b : -a) / r), 1 / r));
  }
};
Value atan2(Value y, Value x) { return apply_formula<Atan2>(y, x); }

}  // namespace backflow
