// Convergence and standard errors on a bound.
#include "../helpers.hpp"

namespace {

/// One combination of solver, dtype and side of the bound, for lines through x = 1..5.
struct BoundedCase {
  Value make_array(const Elements& numbers) const { return astype(array(numbers), dtype); }
  Parameter make_parameter(double start) const { return Parameter(astype(Value(start), dtype)); }
  /// Keeps sign * (p - limit) >= 0.
  Bound make_bound(const Parameter& p, double limit) const {
    return sign > 0 ? Bound{p, limit, inf} : Bound{p, -inf, limit};
  }
  /// Both solvers take the residuals to have variance 1.
  Fit run_fit(const std::function<Value()>& residuals, const std::vector<Parameter>& parameters,
              const std::vector<Bound>& bounds) const {
    if (uses_least_squares) return least_squares(residuals, parameters, {.known_errors = true, .bounds = bounds});
    return minimize([&] { return sum(square(residuals())) / 2; }, parameters, {.bounds = bounds, .likelihood = true});
  }

  bool uses_least_squares;
  Dtype dtype;
  int sign;
  double tolerance = dtype == Dtype::f64 ? 1e-8 : 1e-3;
  Value x = make_array({1, 2, 3, 4, 5});
};

void for_each_bounded_case(const std::function<void(const BoundedCase&)>& check) {
  for (const bool uses_least_squares : {false, true}) {
    for (const Dtype dtype : {Dtype::f64, Dtype::f32}) {
      for (const int sign : {1, -1}) {
        INFO("least_squares=", uses_least_squares, " f32=", dtype == Dtype::f32, " sign=", sign);
        check({uses_least_squares, dtype, sign});
      }
    }
  }
}

}  // namespace

TEST_CASE("a parameter on a bound has a NaN standard error, as has any value that depends on it") {
  for_each_bounded_case([](const BoundedCase& test) {
    // The unconstrained slopes are -0.1, and then exactly 0: with residuals, and without.
    for (const Elements& y : {Elements{5, 1, 6, 2, 4}, {4, 2, 6, 2, 4}, {3.6, 3.6, 3.6, 3.6, 3.6}}) {
      for (const double start : {0.0, 0.3, 1.0, 70.0}) {
        INFO("y[0]=", y[0], " start=", start);
        const Parameter k = test.make_parameter(test.sign * start), b = test.make_parameter(0);
        const Fit fit = test.run_fit([&] { return test.sign * k * test.x + b - test.make_array(y); }, {k, b},
                                     {test.make_bound(k, 0)});
        CHECK(k.item() == 0);
        CHECK(is_close(b.item(), 3.6, test.tolerance));
        CHECK(fit.active_bounds == std::vector{-test.sign, 0});
        check_elements(array(fit.standard_errors), {not_a_number, std::sqrt(0.2)}, test.tolerance);
        check_elements(fit.covariance, {not_a_number, not_a_number, not_a_number, 0.2}, test.tolerance);
        for (const Value& dependent : Values{k, k + b, k * k + b}) CHECK(std::isnan(fit.error_of(dependent)));
        CHECK(is_close(fit.error_of(2 * b), std::sqrt(0.8), test.tolerance));
      }
    }
  });
}

TEST_CASE("an element on a bound leaves the errors of a tensor's other elements finite") {
  for_each_bounded_case([](const BoundedCase& test) {
    const Parameter p(test.sign * test.make_array({1, 1}));
    const Fit fit = test.run_fit([&] { return test.sign * (p[0] * test.x + p[1]) - test.make_array({5, 1, 6, 2, 4}); },
                                 {p}, {test.make_bound(p, 0)});
    CHECK(std::isnan(fit.error_of(p[0])));
    for (const Value& stationary_term : {square(p[0]), abs(p[0]), pow(p[0], 3), relu(test.sign * p[0]),
                                         square(p[0] * (1 - p[0])), hessian(pow(p[0], 4), p)[0, 0]}) {
      CHECK(std::isnan(fit.error_of(stationary_term + p[1])));
    }
    CHECK(is_close(fit.error_of((2 * p)[1]), 2 * std::sqrt(0.2), test.tolerance));
    CHECK(is_close(fit.error_of(square(p[1])), 2 * 3.6 * std::sqrt(0.2), test.tolerance));
  });
}

TEST_CASE("an optimum just inside a bound keeps its standard error") {
  for_each_bounded_case([](const BoundedCase& test) {
    const Parameter k = test.make_parameter(test.sign), b = test.make_parameter(0);
    const Value y = test.make_array({4, 2, 6, 2, 4}) + 100 * test.tolerance * test.x;
    const Fit fit = test.run_fit([&] { return test.sign * k * test.x + b - y; }, {k, b}, {test.make_bound(k, 0)});
    check_elements(array(fit.standard_errors), {std::sqrt(0.1), std::sqrt(1.1)}, test.tolerance);
  });
}

TEST_CASE("a parameter that is fixed by low == high is a constant, with a standard error of 0") {
  for_each_bounded_case([](const BoundedCase& test) {
    for (const double fixed : {0.0, 0.1}) {
      const Parameter v = test.make_parameter(fixed), b = test.make_parameter(0);
      const double stored = v.item();
      const Fit fit = test.run_fit([&] { return test.sign * sqrt(v) * test.x + b; }, {v, b}, {{v, fixed, fixed}});
      CHECK(v.item() == stored);
      CHECK(is_close(b.item(), -3 * test.sign * std::sqrt(fixed), test.tolerance, 1));
      check_elements(fit.covariance, {0, 0, 0, 0.2}, test.tolerance);
      CHECK(is_close(fit.error_of(sqrt(v) + b), std::sqrt(0.2), test.tolerance));
    }
  });
}

TEST_CASE("a parameter on a bound uses no degree of freedom") {
  const Parameter k(1.0), b(0.0);
  const Fit fit = least_squares([&] { return k * (arange(5) + 1) + b - array({5, 1, 6, 2, 4}); }, {k, b},
                                {.bounds = {{k, 0, inf}}});
  check_elements(array(fit.standard_errors), {not_a_number, std::sqrt(17.2 / 4 / 5)}, 1e-10);
}

TEST_CASE("a fit converges on, or away from, a bound where the derivative is infinite") {
  for_each_bounded_case([](const BoundedCase& test) {
    // Each is slope * x, for a slope >= 0 that has an infinite derivative at distance = 0.
    const std::vector<std::function<Value(const Value&)>> models{
        [&](const Value& distance) { return sqrt(distance) * test.x; },
        [&](const Value& distance) { return sqrt(distance * square(test.x)); },
        [&](const Value& distance) { return pow(distance, 0.25) * test.x; },
        [&](const Value& distance) { return sqrt(exp(distance) - 1) * test.x; }};
    for (std::size_t model = 0; model < models.size(); ++model) {
      for (const double limit : {0, 1}) {
        for (const double start : {0.0, 0.7, 4.0}) {
          for (const double slope : {-1, 0, 1}) {
            INFO("model=", model, " limit=", limit, " start=", start, " slope=", slope);
            const Parameter v = test.make_parameter(limit + test.sign * start), c = test.make_parameter(0);
            const Value y = 5 + slope * test.x + test.make_array({1, -2, 2, -2, 1});
            const auto predict = [&] { return models[model](test.sign * (v - limit)) + c; };
            const Fit fit = test.run_fit([&] { return predict() - y; }, {v, c}, {test.make_bound(v, limit)});
            const Value expected = slope < 0 ? 2 + 0 * test.x : 5 + slope * test.x;
            check_elements(predict(), expected.to_vector(), 10 * test.tolerance);
            if (slope < 0) CHECK(fit.active_bounds == std::vector{-test.sign, 0});
          }
        }
      }
    }
  });
}

TEST_CASE("sqrt(v) x + c, fitted to 5 - x on x = 1..4, converges at v = 0 and the mean") {
  for_each_bounded_case([](const BoundedCase& test) {
    const Value x = test.make_array({1, 2, 3, 4});
    const Parameter v = test.make_parameter(test.sign), c = test.make_parameter(0);
    const Fit fit =
        test.run_fit([&] { return sqrt(test.sign * v) * x + c - (5 - x); }, {v, c}, {test.make_bound(v, 0)});
    check_elements(array(fit.values), {0, 2.5}, test.tolerance);
    check_elements(array(fit.standard_errors), {not_a_number, 0.5}, test.tolerance);
  });
}

TEST_CASE("several bounds are reached exactly, whether or not the gradient there is 0") {
  for_each_bounded_case([](const BoundedCase& test) {
    const Random rng(9);
    for (int trial = 0; trial < 12; ++trial) {
      INFO("trial=", trial);
      // The residuals at `optimum` satisfy the KKT conditions, with Aᵀr = `gradient`.
      const Value a = rng.normal({20, 6}), noise = rng.normal({20}), is_active = arange(6) < 3;
      const Value optimum = where(is_active, 0, 0.5 + rng.uniform({6})), gradient = trial % 2 * is_active;
      const Value r = noise - matmul(a, solve(matmul(transpose(a), a), matmul(transpose(a), noise) - gradient));
      const Value design = astype(test.sign * a, test.dtype), y = astype(matmul(a, optimum) - r, test.dtype);
      const Parameter p(astype(test.sign * rng.uniform({6}), test.dtype));
      const Fit fit = test.run_fit([&] { return matmul(design, p) - y; }, {p}, {test.make_bound(p, 0)});
      check_elements(test.sign * p, optimum.to_vector(), test.tolerance);
      check_elements(is_nan(array(fit.standard_errors)), is_active.to_vector());
    }
  });
}

TEST_CASE("a corner from which only a step in several coordinates decreases the loss is not a minimum") {
  for (const bool has_one_root : {true, false}) {
    const Parameter a(0.0, "a"), b(0.0, "b");
    const auto compute_loss = [&] { return 0.1 * (a + b) - (has_one_root ? sqrt(a * b) : sqrt(a) * sqrt(b)); };
    const Fit fit = minimize(compute_loss, {a, b}, {.bounds = {{a, 0, 9}, {b, 0, 9}}});
    check_elements(array(fit.values), {9, 9});
  }
}

TEST_CASE("error_of is NaN for any function of a scalar parameter on its bound") {
  const Parameter k(1.0, "k"), c(0.0, "c");
  const Value x = array({1, 2, 3, 4, 5}), y = array({5, 1, 6, 2, 4});
  const Fit fit = least_squares([&] { return k * x + c - y; }, {k, c}, {.bounds = {{k, 0, inf}}});
  for (const Value& value : {abs(k), relu(k), c + pow(k, 3)}) CHECK(std::isnan(fit.error_of(value)));
}

TEST_CASE("error_of does not evaluate an element on its upper bound outside its domain") {
  const Parameter q(array({0.2, 0.3}));
  const Fit fit =
      least_squares([&] { return q - array({0.9, 0.2}); }, {q}, {.known_errors = true, .bounds = {{q, 0.01, 0.5}}});
  CHECK(is_close(fit.error_of(sum(log(q) * array({0, 1}))), 1 / 0.2, 1e-9));
}
