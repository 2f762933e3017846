// The functions of pack-inl.hpp, math-inl.hpp and activations-inl.hpp on doubles, so that one formula serves both.
#pragma once

#include <cmath>
#include <numbers>

namespace backflow {

using std::abs, std::atan, std::cos, std::exp, std::expm1, std::log, std::log1p, std::pow, std::sin, std::sqrt;
using std::cosh, std::hypot, std::sinh, std::tan, std::tanh;

inline double mul_add(double a, double b, double c) { return a * b + c; }
inline double mul_sub(double a, double b, double c) { return a * b - c; }
inline double neg_mul_add(double a, double b, double c) { return c - a * b; }
inline double where(bool condition, double if_true, double if_false) { return condition ? if_true : if_false; }
inline double zero_if(bool condition, double x) { return condition ? 0 : x; }

inline double exp_of_negative_abs(double x) { return std::exp(-abs(x)); }
inline double log1p_on_unit_interval(double x) { return std::log1p(x); }
inline double sech_squared(double x) {
  const double e = exp_of_negative_abs(2 * x);
  const double d = 1 / (1 + e);
  return 4 * (e * d * d);
}
inline double exp_of_negative_half_square(double x) { return std::exp(-0.5 * x * x); }
inline double standard_normal_cdf(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

}  // namespace backflow
