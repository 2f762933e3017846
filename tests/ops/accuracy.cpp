// Every lane of a tensor matches <cmath>: exactly at special values, and within a few ulp elsewhere.
#include <limits>
#include <numbers>

#include "../helpers.hpp"

namespace {

Value make_samples(Dtype dtype) {
  Elements x{not_a_number, inf,    0,      1,    2,   0.5,   1e5, 1e20, 1e-20,
             1e-40,        1e-310, 5e-324, 88.7, 103, 709.7, 745, 1e38, 1e308};
  for (int k = 1; k < 40; ++k) x.push_back(k * k * k * std::numbers::pi / 2);
  const Random rng(3);
  for (const Value& random_samples :
       {rng.uniform({1500}) * 3, rng.uniform({500}) * 110, exp(rng.normal({1500}) * 12)}) {
    for (const double sample : random_samples.to_vector()) x.push_back(sample);
  }
  return astype(concat({array(x), -array(x)}), dtype);
}

template <class T>
double compute_ulp_distance(double actual, double exact) {
  const T rounded = static_cast<T>(exact);
  if (std::isnan(rounded)) return std::isnan(actual) ? 0 : inf;
  if (std::isinf(rounded) || exact == 0) {
    return actual == rounded && std::signbit(actual) == std::signbit(exact) ? 0 : inf;
  }
  const T magnitude = std::abs(rounded);
  return std::isnan(actual) ? inf
                            : std::abs(actual - rounded) /
                                  (magnitude - std::nextafter(magnitude, -std::numeric_limits<T>::infinity()));
}

void check_ulps(const std::string& name, const Value& y, const std::function<double(Index)>& exact, double max_ulps) {
  double max_distance = 0;
  Index worst_index = 0;
  for (Index i = 0; i < y.size(); ++i) {
    const double distance = y.dtype() == Dtype::f64 ? compute_ulp_distance<double>(get_element(y, i), exact(i))
                                                    : compute_ulp_distance<float>(get_element(y, i), exact(i));
    if (distance > max_distance) max_distance = distance, worst_index = i;
  }
  CHECK_MESSAGE(max_distance <= max_ulps, name, " in ", std::string(get_dtype_name(y.dtype())), " at sample ",
                worst_index, " gives ", get_element(y, worst_index), ", not ", exact(worst_index));
}

}  // namespace

TEST_CASE("functions match <cmath>") {
  on_each_instruction_set([] {
    for (const Dtype dtype : {Dtype::f64, Dtype::f32}) {
      const Value x = make_samples(dtype);
#define CHECK_MATCHES_CMATH(f) check_ulps(#f, f(x), [&](Index i) { return std::f(get_element(x, i)); }, 4)
      CHECK_MATCHES_CMATH(exp), CHECK_MATCHES_CMATH(expm1), CHECK_MATCHES_CMATH(log), CHECK_MATCHES_CMATH(log1p),
          CHECK_MATCHES_CMATH(sqrt), CHECK_MATCHES_CMATH(abs);
      CHECK_MATCHES_CMATH(sin), CHECK_MATCHES_CMATH(cos), CHECK_MATCHES_CMATH(tan), CHECK_MATCHES_CMATH(atan),
          CHECK_MATCHES_CMATH(tanh);
      const auto get_long_double = [&](Index i) { return static_cast<long double>(get_element(x, i)); };
      check_ulps("sigmoid", sigmoid(x), [&](Index i) { return double(1 / (1 + std::exp(-get_long_double(i)))); }, 4);
      check_ulps(
          "softplus", softplus(x),
          [&](Index i) {
            return double(get_long_double(i) > 800 ? get_long_double(i) : std::log1p(std::exp(get_long_double(i))));
          },
          4);
      for (const double power :
           {0.0, 1.0, 2.0, 3.0, -1.0, -2.0, 15.0, 16.0, 0.5, -1.75, 40.5, 1e20, inf, -inf, not_a_number}) {
        const Value p = full({}, power, dtype);
        check_ulps("x to a power", pow(x, p), [&](Index i) { return std::pow(get_element(x, i), p.item()); }, 64);
        check_ulps("a base to x", pow(p, x), [&](Index i) { return std::pow(p.item(), get_element(x, i)); }, 64);
      }
    }
  });
}

TEST_CASE("a lane's bits do not depend on adjacent lanes") {
  on_each_instruction_set([] {
    for (const Dtype dtype : {Dtype::f64, Dtype::f32}) {
      const Value x = 100 * Random(4).uniform({1000}, dtype) - 50, underflowing = full({1000}, -1e4, dtype);
      CHECK(have_same_bits(transpose(exp(stack({x, underflowing}, 1)))[0], exp(x)));
    }
  });
}

TEST_CASE("the derivative of tanh is accurate for large |x|") {
  on_each_instruction_set([] {
    const Value x = 700 * Random(6).uniform({1000}) - 350;
    const auto sech_squared = [&](Index i) {
      return double(std::pow(std::cosh(static_cast<long double>(get_element(x, i))), -2));
    };
    check_ulps("the derivative of tanh", grad(sum(tanh(x)), {x})[0], sech_squared, 6);
  });
}
