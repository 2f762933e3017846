#include "special_functions.hpp"

#include <cmath>
#include <numbers>
#include <vector>

namespace backflow {
namespace {

using std::numbers::inv_sqrtpi, std::numbers::sqrt2;

/// The nth derivative of cot(πx), which is πⁿ times a polynomial in cot(πx), since cot' = -(1 + cot²).
long double compute_cotangent_derivative(int order, double x) {
  std::vector<long double> polynomial{0, 1};
  for (int n = 0; n < order; ++n) {
    std::vector<long double> next(polynomial.size() + 1);
    for (std::size_t k = 1; k < polynomial.size(); ++k) {
      next[k - 1] -= k * polynomial[k];
      next[k + 1] -= k * polynomial[k];
    }
    polynomial = next;
  }
  constexpr long double pi = std::numbers::pi_v<long double>;
  const long double cotangent = 1 / std::tan(pi * std::remainder(x, 1.0));
  long double total = 0;
  for (std::size_t k = polynomial.size(); k-- > 0;) total = total * cotangent + polynomial[k];
  return total * std::pow(pi, order);
}

/// The derivative of lgamma of order n + 1. The recurrence increases x until the asymptotic series is accurate
/// (Abramowitz and Stegun, 6.4.6 and 6.4.11), and a negative x is reflected first (6.4.7).
long double compute_polygamma_extended(int n, long double x) {
  const int sign = n % 2 == 0 ? -1 : 1;
  if (x < 0) {
    return -sign * compute_polygamma_extended(n, 1 - x) -
           std::numbers::pi_v<long double> * compute_cotangent_derivative(n, static_cast<double>(x));
  }
  const auto compute_inverse_power = [&](int power) {
    long double product = 1;
    for (int k = 0; k < power; ++k) product /= x;
    return product;
  };
  long double factorial = 1;
  for (int k = 2; k <= n; ++k) factorial *= k;
  long double total = 0;
  while (x < 14 + n) {
    total += factorial * compute_inverse_power(n + 1);
    x += 1;
  }
  total +=
      (n == 0 ? -std::log(x) : factorial / n * compute_inverse_power(n)) + factorial / 2 * compute_inverse_power(n + 1);
  long double term = factorial * (n + 1) / 2 * compute_inverse_power(n + 2);
  for (int k = 2; const long double bernoulli :
                  {1 / 6.L, -1 / 30.L, 1 / 42.L, -1 / 30.L, 5 / 66.L, -691 / 2730.L, 7 / 6.L, -3617 / 510.L}) {
    total += bernoulli * term;
    term *= (k + n) * (k + n + 1) / (x * x * (k + 1) * (k + 2));
    k += 2;
  }
  return sign * total;
}

}  // namespace

double compute_polygamma(int order, double x) { return static_cast<double>(compute_polygamma_extended(order, x)); }

/// std::lgamma would write the sign to a global, which threads share.
double compute_lgamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

/// Φ(x) = erfc(z) / 2 for z = -x/√2. In the tail, the rounding of z would cost x² ulp, so a linear term corrects it.
double compute_normal_cdf(double x) {
  const double z = -x * (sqrt2 / 2);
  if (!(z > 0 && z < 30)) return std::erfc(z) / 2;
  const double rounding_error =
      std::fma(-x, sqrt2 / 2, -z) + x * 4.833646656726457e-17;  // The constant is the rounding error of √2/2.
  return std::erfc(z) / 2 - rounding_error * inv_sqrtpi * std::exp(-z * z);
}

}  // namespace backflow
