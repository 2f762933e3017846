#include <algorithm>
#include <sstream>

#include "../helpers.hpp"

namespace {

// y = 2.2 + 0.6x, with a residual sum of squares of 2.4; the errors follow from Σ(x - 3)² = 10.
const Value x = array({1, 2, 3, 4, 5}), y = array({2, 4, 5, 4, 5});
const double slope_error = std::sqrt(0.08), intercept_error = std::sqrt(0.88);

Value rosenbrock(const Value& p) {
  const Value a = slice(p, 0, p.size() - 1), b = slice(p, 1, p.size());
  return sum(100 * square(b - square(a)) + square(1 - a));
}

}  // namespace

TEST_CASE("least_squares gives the textbook's line, errors and covariance") {
  const Parameter k(0.0, "k"), b(0.0, "b");
  const Fit fit = least_squares([&] { return k * x + b - y; }, {k, b});
  CHECK(fit.converged);
  check_elements(stack({k, b, fit.loss}), {0.6, 2.2, 2.4}, 1e-11);
  check_elements(array(fit.standard_errors), {slope_error, intercept_error}, 1e-11);
  check_elements(fit.covariance, {0.08, -0.24, -0.24, 0.88}, 1e-11);
  CHECK((std::ostringstream() << fit).str().find("k = 0.6           ± 0.283") != std::string::npos);
  const Fit known = least_squares([&] { return (k * x + b - y) / 2; }, {k, b}, {.known_errors = true});
  CHECK(is_close(known.standard_errors[0], 2 / std::sqrt(10), 1e-11));
}

TEST_CASE("least_squares recovers a curve, with tensor parameters of any scale, past points that are not finite") {
  const Value t = Random(1).uniform({2000}) * 1e6;
  const Parameter p(array({1, 1e-4, 400}));
  const auto curve = [&](const Value& q) { return q[0] * exp(-q[1] * t) + sqrt(q[2]); };
  const Value measured = curve(array({3e4, 2e-6, 4}));
  CHECK(least_squares([&] { return curve(p) - measured; }, {p}).converged);
  check_elements(p, {3e4, 2e-6, 4}, 1e-9);
}

TEST_CASE("parameters that the data cannot tell apart get infinite errors") {
  const Parameter k(1.0), a(1.0), b(3.0), unused(0.0, "unused");
  const Fit fit = least_squares([&] { return k * x + a + b - y; }, {k, a, b});
  check_elements(array(fit.standard_errors), {slope_error, inf, inf}, 1e-10);
  CHECK(is_close((a + b).item(), 2.2, 1e-10));
  check_error([&] { least_squares([&] { return k * x; }, {k, unused}); }, {"never uses", "unused"});
  check_error([&] { minimize([&] { return square(k); }, {k, unused}); }, {"never uses", "unused"});
}

TEST_CASE("a start at 0, where every slope is 0, is not taken for the optimum") {
  const Parameter a(0.0), b(0.0);
  const auto residuals = [&] { return a * (1 - exp(-b * x)) - 3 * (1 - exp(-0.5 * x)); };
  least_squares(residuals, {a, b});
  check_elements(stack({a, b}), {3, 0.5}, 1e-9);
  a.assign(0), b.assign(0);
  minimize([&] { return sum(square(residuals())); }, {a, b});
  check_elements(stack({a, b}), {3, 0.5}, 1e-9);
}

TEST_CASE("a fit that fails does not pass unnoticed") {
  const Parameter p(array({-1.2, 1}));
  const auto residuals = [&] { return stack({10 * (p[1] - square(p[0])), 1 - p[0]}); };
  try {
    least_squares(residuals, {p}, {.max_iterations = 4});
    FAIL("nothing was thrown");
  } catch (const FitError& error) {
    CHECK_FALSE(error.fit.converged);
    CHECK(error.fit.loss < 24.2);
    CHECK(is_close(rosenbrock(p).item(), error.fit.loss, 1e-12));
  }
  CHECK_FALSE(minimize([&] { return rosenbrock(p); }, {p}, {.max_iterations = 2, .throw_on_failure = false}).converged);
  check_error([&] { minimize([&] { return sum(p); }, {p}); }, {"did not converge"});
  p.assign(-1);
  check_error([&] { least_squares([&] { return log(p); }, {p}); }, {"starting point", "log"});
  check_error([&] { least_squares([&] { return p[0] * zeros({0}); }, {p}); }, {"no residuals"});
}

TEST_CASE("minimize solves Rosenbrock's function in 2 and in 1,000 dimensions") {
  for (const Index n : {2, 1000}) {
    const Parameter p(reshape(broadcast_to(array({-1.2, 1}), {n / 2, 2}), {n}));
    CHECK(minimize([&] { return rosenbrock(p); }, {p}).converged);
    check_elements(p, Elements(n, 1), 1e-9);
    CHECK(minimize([&] { return rosenbrock(p); }, {p}).converged);  // also from the optimum itself
  }
}

TEST_CASE("minimize solves a badly scaled logistic regression") {
  // With soft labels from known weights, those weights are the optimum.
  const Value scales = array({1e-4, 1, 1e3, 1e6, 1e-2}), truth = array({1, -2, 0.5, 1, -1}) / scales;
  const Value features = (Random(2).normal({500, 5}) + 1) * scales, labels = sigmoid(matmul(features, truth) + 0.5);
  const Parameter w(zeros({5})), b(0.0);
  CHECK(minimize([&] { return binary_cross_entropy(matmul(features, w) + b, labels); }, {w, b}).converged);
  check_elements(w, truth.to_vector(), 1e-8);
}

TEST_CASE("minimize backs off where the loss is not finite") {
  const Parameter p(0.3);
  minimize([&] { return 100 * p - log(p); }, {p});
  CHECK(is_close(p.item(), 0.01, 1e-12));
}

TEST_CASE("LinearRegression has standard errors and R², whatever the scale and offset") {
  for (const auto& [scale, offset] : {std::pair{1.0, 0.0}, {1e-200, 0.0}, {1.0, 1e12}, {1e160, 0.0}}) {
    const LinearRegression line = LinearRegression().fit(x * scale + offset, y);
    check_elements(array({line.weights()[0] * scale, line.standard_errors()[0] * scale, line.r_squared()}),
                   {0.6, slope_error, 0.6}, 1e-12);
    if (offset == 0) {
      check_elements(array({line.intercept(), line.intercept_standard_error()}), {2.2, intercept_error}, 1e-12);
    }
  }
  CHECK(is_close(LinearRegression({.intercept = false}).fit(x, y).weights()[0], 66.0 / 55));
  CHECK(is_close(LinearRegression()
                     .fit(get_housing_table().matrix({"CRIM", "ZN", "INDUS", "CHAS", "NOX", "RM", "AGE", "DIS", "RAD",
                                                      "TAX", "PTRATIO", "B", "LSTAT"}),
                          get_housing_table()["MEDV"])
                     .loss(),
                 21.89, 3e-4));
}

TEST_CASE("LinearRegression with repeated and constant columns") {
  const Value features = stack({x, 1.8 * x + 32, full({5}, 0.1)}, 1);
  const LinearRegression line = LinearRegression().fit(features, y);
  check_elements(line.predict(features), {2.8, 3.4, 4, 4.6, 5.2}, 1e-12);
  CHECK(line.standard_errors() == Elements(3, inf));
  CHECK(line.weights()[2] == 0);
}

TEST_CASE("models refuse bad data by name") {
  const Table table = parse_csv("rooms,age,price\n1,2,3\n4,NA,6\n7,8,9\n");
  check_error([&] { LinearRegression().fit(table.matrix({"rooms", "age"}), table["price"]); },
              {"missing", "\"age\"", "row 1"});
  check_error([&] { Knn(1).fit(table["rooms"], table["age"]); }, {"missing", "\"age\""});
  check_error([] { LinearRegression().fit(zeros({0}), zeros({0})); }, {"no rows"});
  check_error([] { LinearRegression().fit(x, ones({4})); }, {"5 rows", "4"});
  check_error([] { Knn(6).fit(x, y); }, {"only 5 rows"});
  check_error([] { Knn(1).predict(1); }, {"call fit"});
  check_error(
      [&] { Knn(1).fit(table.matrix({"rooms", "price"}), table["price"]).predict(table.matrix({"price", "rooms"})); },
      {"fitted on the columns"});
}

TEST_CASE("Knn on several features matches a search of every row, ties included") {
  const Random rng(4);
  const Value points = (rng.uniform({300, 3}) > 0.5) + (rng.uniform({300, 3}) > 0.5), targets = rng.normal({300});
  const Knn knn = Knn(20).fit(points, targets);
  for (Index query = 0; query < 10; ++query) {
    const Elements distances = sum(square(points - points[query]), 1).to_vector();
    Elements rows = Random().permutation(300).to_vector();
    std::ranges::sort(rows, {}, [&](double row) { return std::pair(distances[Index(row)], row); });
    CHECK(is_close(knn.predict(points[query]).item(), mean(take(targets, slice(array(rows), 0, 20))).item(), 1e-13, 1));
  }
}
