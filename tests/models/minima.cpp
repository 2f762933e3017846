// A fit reaches a minimum and says so, or throws.
#include <numbers>

#include "../helpers.hpp"

namespace {

using Residuals = std::function<Value()>;

Fit fit_by(bool squares, const Residuals& residuals, const std::vector<Parameter>& parameters,
           const FitOptions& options = {}) {
  if (squares) return least_squares(residuals, parameters, options);
  return minimize([&] { return sum(square(residuals())); }, parameters, options);
}

/// From Moré, Garbow and Hillstrom 1981, with the least losses that they list.
struct Published {
  std::string name;
  std::function<Value(const Value& x)> residuals;
  Elements start, minima;
};

Value counting(Index n) { return arange(n) + 1; }

const std::vector<Published> published{
    {"Freudenstein and Roth",
     [](const Value& x) {
       return stack({x[0] - 13 + ((5 - x[1]) * x[1] - 2) * x[1], x[0] - 29 + ((x[1] + 1) * x[1] - 14) * x[1]});
     },
     {0.5, -2},
     {0, 48.9842}},
    {"Powell, badly scaled",
     [](const Value& x) { return stack({1e4 * x[0] * x[1] - 1, exp(-x[0]) + exp(-x[1]) - 1.0001}); },
     {0, 1},
     {0}},
    {"Brown, badly scaled",
     [](const Value& x) { return stack({x[0] - 1e6, x[1] - 2e-6, x[0] * x[1] - 2}); },
     {1, 1},
     {0}},
    {"Beale",
     [](const Value& x) { return array({1.5, 2.25, 2.625}) - x[0] * (1 - stack({x[1], pow(x[1], 2), pow(x[1], 3)})); },
     {1, 1},
     {0}},
    {"Jennrich and Sampson",
     [](const Value& x) { return 2 + 2 * counting(10) - exp(counting(10) * x[0]) - exp(counting(10) * x[1]); },
     {0.3, 0.4},
     {124.362}},
    {"helical valley",
     [](const Value& x) {
       const Value turn = atan(x[1] / x[0]) / (2 * std::numbers::pi) + 0.5 * (x[0] < 0);
       return stack({10 * (x[2] - 10 * turn), 10 * (hypot(x[0], x[1]) - 1), x[2]});
     },
     {-1, 0, 0},
     {0}},
    {"Box",
     [](const Value& x) {
       const Value t = counting(10) / 10;
       return exp(-t * x[0]) - exp(-t * x[1]) - x[2] * (exp(-t) - exp(-10 * t));
     },
     {0, 10, 20},
     {0}},
    {"Powell, singular",
     [](const Value& x) {
       return stack({x[0] + 10 * x[1], std::sqrt(5) * (x[2] - x[3]), square(x[1] - 2 * x[2]),
                     std::sqrt(10) * square(x[0] - x[3])});
     },
     {3, -1, 0, 1},
     {0}},
    {"Wood",
     [](const Value& x) {
       return stack({10 * (x[1] - square(x[0])), 1 - x[0], std::sqrt(90) * (x[3] - square(x[2])), 1 - x[2],
                     std::sqrt(10) * (x[1] + x[3] - 2), (x[1] - x[3]) / std::sqrt(10)});
     },
     {-3, -1, -3, -1},
     {0}},
    {"Brown and Dennis",
     [](const Value& x) {
       const Value t = counting(20) / 5;
       return square(x[0] + t * x[1] - exp(t)) + square(x[2] + x[3] * sin(t) - cos(t));
     },
     {25, 5, -5, -1},
     {85822.2}},
    {"Biggs",
     [](const Value& x) {
       const Value t = counting(13) / 10;
       return x[2] * exp(-t * x[0]) - x[3] * exp(-t * x[1]) + x[5] * exp(-t * x[4]) -
              (exp(-t) - 5 * exp(-10 * t) + 3 * exp(-4 * t));
     },
     {1, 2, 1, 1, 1, 1},
     {0}},
    {"penalty",
     [](const Value& x) { return concat({std::sqrt(1e-5) * (x - 1), reshape(sum(square(x)) - 0.25, {1})}); },
     {1, 2, 3, 4},
     {2.24997e-5}},
};

}  // namespace

TEST_CASE("published problems are solved from their standard starts, and never claimed falsely from far ones") {
  for (const Published& problem : published) {
    for (const bool squares : {false, true}) {
      for (const double distance : {1, 10, 100}) {
        INFO(problem.name, " from ", distance, " times its start, with least_squares ", squares);
        const Parameter x(distance * array(problem.start));
        if (!std::isfinite(sum(square(problem.residuals(x))).item())) continue;
        const Fit fit = fit_by(squares, [&] { return problem.residuals(x); }, {x},
                               {.max_iterations = 4000, .throw_on_failure = false});
        INFO(fit.reason, " at the loss ", fit.loss);
        if (distance == 1) CHECK(fit.converged);
        const auto is_reached = [&](double least) { return is_close(fit.loss, least, 1e-5, 1e-10); };
        if (fit.converged) CHECK(std::ranges::any_of(problem.minima, is_reached));
      }
    }
  }
}

TEST_CASE("a line through timestamps is fitted to the end") {
  for (const double offset : {1.7e6, 1.7e9, 1.7e12}) {
    const Parameter a(0.0), b(0.0);
    const Fit fit = minimize([&] { return mse(a * (offset + array({0, 60, 120})) + b, array({1, 2, 3})); }, {a, b});
    CHECK(fit.loss < 1e-9);
    CHECK(is_close(a.item(), 1.0 / 60, 1e-4));
  }
}

TEST_CASE("a flat start or a saddle is not taken for a minimum") {
  for (const bool squares : {false, true}) {
    INFO(squares);
    const Parameter a(1.0, "a"), k(1.0, "k");
    CHECK(fit_by(squares, [&] { return a * exp(-k * array({1000, 2000, 3000})) - array({4, 2, 1}); }, {a, k}).loss <
          1e-20);
    a.assign(0);
    k.assign(0);
    CHECK(fit_by(squares, [&] { return a * k + 1; }, {a, k}).loss < 1e-20);
    a.assign(0);  // The Jacobian has full rank on this peak.
    CHECK(is_close(fit_by(squares, [&] { return stack({a, square(a) - 1}); }, {a}).loss, 0.75, 1e-12));
    a.assign(1e6);
    check_error([&] { fit_by(squares, [&] { return exp(-square(a - 333.3) * 1e4) - 1; }, {a}); }, {"flat"});
  }
}

TEST_CASE("a minimum with a singular Jacobian is a minimum") {
  for (const bool squares : {false, true}) {
    const Parameter a(1.0), b(0.0);
    CHECK(is_close(fit_by(squares, [&] { return a * a + 1; }, {a}).loss, 1));
    a.assign(0);  // The best slope would be negative, so exp(a) goes to 0.
    CHECK(is_close(fit_by(squares, [&] { return exp(a) * array({1, 2, 3}) + b - array({3, 2, 1}); }, {a, b}).loss, 2,
                   1e-10));
    CHECK(is_close(b.item(), 2, 1e-7));
  }
}

TEST_CASE("tiny residuals are fitted as well as any, or refused") {
  const Parameter k(1.0);
  const auto residuals = [&] { return 1e-160 * (exp(k * array({1, 2})) - exp(0.5 * array({1, 2}))); };
  least_squares(residuals, {k});
  CHECK(is_close(k.item(), 0.5, 1e-10));
  k.assign(1);
  check_error([&] { fit_by(false, residuals, {k}); }, {"scale it up"});
  const Parameter single(astype(Value(1.0), Dtype::f32));
  check_error([&] { fit_by(false, [&] { return 1e-22 * (single - 0.3); }, {single}); }, {"scale it up"});
}

TEST_CASE("a fit that runs out of iterations names the option") {
  for (const bool squares : {false, true}) {
    const Parameter x(array(published[8].start));
    check_error([&] { fit_by(squares, [&] { return published[8].residuals(x); }, {x}, {.max_iterations = 3}); },
                {"max_iterations"});
  }
}

TEST_CASE("columns that differ only by rounding count as the same, or as constant") {
  const Value t = array({.1, .25, .33, .47, .52, .69}), y = array({1, 3, 2, 5, 4, 6});
  const double slope = (mean((t - mean(t)) * y) / variance(t)).item();
  const LinearRegression twins = LinearRegression().fit(stack({t, t + 1e4}, 1), y);
  check_elements(array(twins.weights()), {slope / 2, slope / 2}, 1e-9);
  CHECK(twins.standard_errors() == Elements{inf, inf});

  const Value constant = array({0.3, 0.1 + 0.2, 0.3, 0.3, 0.1 + 0.2, 0.3});
  check_elements(Standardizer(constant)(constant), Elements(6, 0), 1e-15, 1);
  check_elements(array(LinearRegression().fit(stack({t, constant}, 1), y).weights()), {slope, 0}, 1e-12);
  check_elements(Standardizer(array({-1e-20, 1e-20}))(array({1e-20})), {1});
}

TEST_CASE("bounds hold, are reached exactly, and are reported") {
  const Value x = array({1, 2, 3, 4, 5}), y = array({2, 4, 5, 4, 5});
  for (const bool squares : {false, true}) {
    const Parameter k(0.0, "k"), b(0.0, "b");
    bool has_strayed = false;
    const auto residuals = [&] {
      has_strayed |= k.item() < -1 || k.item() > 0.3;  // Reading a value also makes the fit run eagerly.
      return k * x + b - y;
    };
    const Fit fit = fit_by(squares, residuals, {k, b}, {.bounds = {{k, -1, 0.3}, {b, -inf, 10}}});
    CHECK((k.item() == 0.3 && !has_strayed));
    CHECK(is_close(b.item(), 4 - 0.3 * 3, 1e-9));
    CHECK(fit.active_bounds == std::vector{1, 0});
    check_error([&] { fit_by(squares, residuals, {k, b}, {.bounds = {{k, 1, 2}}}); }, {"k starts at 0.3", "outside"});
    check_error([&] { fit_by(squares, residuals, {k, b}, {.bounds = {{k, 2, 0}}}); }, {"low", "high"});

    const Value target = Random(1).normal({40});
    const Parameter w(full({40}, 0.25));
    fit_by(squares, [&] { return w - target; }, {w}, {.bounds = {{w, 0, 0.5}}});
    check_elements(w, clamp(target, 0, 0.5).to_vector(), 1e-9);
  }
}

TEST_CASE("a function that branches on values is fitted eagerly") {
  const Parameter c(1.0);
  const auto root = [&] {
    Value x = 1;
    while (abs(x * x - c) > 1e-14 * c) x = (x + c / x) / 2;
    return (x + c / x) / 2;
  };
  for (const bool squares : {false, true}) {
    c.assign(2);
    fit_by(squares, [&] { return root() - 3; }, {c}, {.bounds = {{c, 0.1, 100}}});
    CHECK(is_close(c.item(), 9, 1e-9));
  }
}

TEST_CASE("a robust fit gives an outlier a fixed pull") {
  // With the last residual beyond δ = 1, the others must add up to δ: 4c - 1.5 = 1.
  const Parameter c(0.0);
  const Fit fit = least_squares([&] { return c - array({0, 0.25, 0.5, 0.75, 100}); }, {c}, {.huber = 1});
  CHECK(is_close(c.item(), 0.625, 1e-8));
  CHECK(is_close(fit.loss, 0.5625 + 2 * 99.375 - 1, 1e-12));
}

TEST_CASE("a likelihood has standard errors, and error_of carries them through an expression") {
  const Value data = array({1, 2, 3, 6});  // Its mean is 3, and its variance 3.5.
  const Parameter centre(0.0), log_sigma(0.0);
  const Fit fit = minimize([&] { return sum(square((data - centre) / exp(log_sigma)) / 2 + log_sigma); },
                           {centre, log_sigma}, {.likelihood = true});
  check_elements(array(fit.standard_errors), {std::sqrt(3.5 / 4), std::sqrt(1.0 / 8)}, 1e-8);
  CHECK(is_close(fit.error_of(exp(log_sigma)), std::sqrt(3.5 / 8), 1e-8));

  const Parameter k(0.0), b(0.0);
  const Fit line = least_squares([&] { return k * array({1, 2, 3, 4, 5}) + b - array({2, 4, 5, 4, 5}); }, {k, b});
  CHECK(is_close(line.error_of(3 * k + b), std::sqrt(0.8 / 5), 1e-10));
  k.assign(0);
  check_error([&] { line.error_of(k); }, {"changed since the fit"});
}

TEST_CASE("a fit backs off from a matrix that is not positive definite") {
  const Parameter rho(0.0);
  const auto loss = [&] {
    const Value l = cholesky(eye(2) + rho * (1 - eye(2)));
    return 2 * sum(log(diagonal(l))) + sum(square(solve_lower(l, array({1, 0.95, 0.95, 1}, {2, 2})))) / 1.9025;
  };
  minimize(loss, {rho});
  CHECK(is_close(rho.item(), 1.9 / 1.9025, 1e-8));  // That is the correlation of the two columns.
}

TEST_CASE("a robust fit agrees with SciPy's least_squares(loss='huber', f_scale=0.2)") {
  const Value y = array({1.1, 2.9, 5.2, 7.1, 30, 10.8, 13.1, 15.2, 16.7, 19.1});
  const Parameter a(1.0), b(0.0);
  const Fit fit = least_squares([&] { return a * arange(10) + b - y; }, {a, b}, {.huber = 0.2});
  check_elements(array({a.item(), b.item(), fit.loss}), {1.9955882353, 1.0890756302, 8.5729621849}, 1e-9);
}

TEST_CASE("known_errors with huber gives the robust variance, but no less than the known one") {
  // Four of five residuals are inliers, and their squares sum to 0.5625. With one parameter, Huber's correction is
  // 1 + (1/5) (0.2/0.8), and the variance is (correction / 0.8)² (0.5625 + δ²) / (5 - 1), over 5 rows.
  const double robust_error = 1.05 / 0.8 * std::sqrt(1.5625 / 4 / 5);
  const auto compute_error = [](double scale) {
    const Parameter c(0.0);
    const auto residuals = [&] { return scale * (c - array({0, 0.25, 0.5, 0.75, 100})); };
    return least_squares(residuals, {c}, {.known_errors = true, .huber = scale}).standard_errors[0];
  };
  CHECK(is_close(compute_error(3), robust_error, 1e-7));
  CHECK(is_close(compute_error(0.5), 2 / std::sqrt(5), 1e-7));
}

TEST_CASE("an option that a solver would ignore is an error") {
  const Parameter p(1.0);
  const auto residuals = [&] { return p - 2; };
  check_error([&] { fit_by(false, residuals, {p}, {.known_errors = true}); }, {"known_errors", "least_squares"});
  check_error([&] { fit_by(false, residuals, {p}, {.huber = 1}); }, {"huber", "least_squares"});
  check_error([&] { fit_by(true, residuals, {p}, {.likelihood = true}); }, {"likelihood", "minimize"});
  for (const bool squares : {false, true}) {
    check_error([&] { fit_by(squares, residuals, {p}, {.max_iterations = -1}); }, {"max_iterations=-1"});
  }
}

TEST_CASE("a loss that is 0 to rounding has converged") {
  for (const auto& [dtype, max_loss] : {std::pair{Dtype::f64, 1e-28}, {Dtype::f32, 1e-11}}) {
    const Value t = astype(linspace(0, 2, 9), dtype);
    const std::vector<std::function<Value(const Value&)>> problems{
        [](const Value& x) { return (x + 0.1) * 3 - 0.3; },  // The sum is rounded more coarsely than x is.
        [](const Value& x) { return x * x * x; },            // The loss underflows before its gradient does.
        [&](const Value& x) { return (x[0] + 0.7) * t + (x[1] + x[2] + x[3] + 0.1) * 3 - (0.7 * t + 0.3); },
        [&](const Value& x) { return x[0] * tanh(x[1] * t) + x[2] * tanh(x[3] * t) - 0.5 * tanh(t); }};
    for (std::size_t problem = 0; problem < problems.size(); ++problem) {
      for (const bool squares : {false, true}) {
        for (int seed = 0; seed < 6; ++seed) {
          const Parameter x(astype(seed * 1e-3 * Random(seed).normal({4}), dtype));
          const Fit fit = fit_by(squares, [&] { return problems[problem](x); }, {x}, {.throw_on_failure = false});
          INFO("problem=", problem, " least_squares=", squares, " seed=", seed, ": ", fit.reason, " at ", fit.loss);
          CHECK(fit.converged);
          if (problem < 3 || seed == 0) CHECK(fit.loss < max_loss);
        }
      }
    }
  }
}

TEST_CASE("a parameter that diverges along a valley with no minimum has not converged") {
  // Box's loss tends to 0.0755887 from below as x[1] grows. Its only minimum is 0.
  const Published& box = published[6];
  for (const bool squares : {false, true}) {
    for (const double distance : {20, 100, 101, 110, 150}) {
      const Parameter x(distance * array(box.start));
      const Fit fit = fit_by(squares, [&] { return box.residuals(x); }, {x}, {.throw_on_failure = false});
      CHECK(fit.converged == (fit.loss < 1e-20));
    }
    for (const double far : {1e20, 1e100}) {
      const Parameter a(0.6), b(far, "b"), c(1.3);
      check_error([&] { fit_by(squares, [&] { return box.residuals(stack({a, b, c})); }, {a, b, c}); },
                  {"did not converge", "b diverged"});
      b.assign(-far);  // Here the loss only rises towards finite b, so exp(b) stands for a bound at 0.
      CHECK(is_close(fit_by(squares, [&] { return exp(b) * array({1, 2, 3}) + c - array({3, 2, 1}); }, {b, c}).loss, 2,
                     1e-10));
    }
  }
}

TEST_CASE("a curved valley that descends without end has no minimum") {
  // The model is concave for a < 0 and the data are convex, so the loss falls towards that of a line as a -> -inf.
  for (const Dtype dtype : {Dtype::f64, Dtype::f32}) {
    const Value t = astype(linspace(0, 2, 9), dtype);
    for (const bool squares : {false, true}) {
      INFO("least_squares=", squares, " f32=", dtype == Dtype::f32);
      const Parameter x(astype(array({-3, -0.2, 5}), dtype));
      const auto residuals = [&] { return x[0] * exp(-x[1] * t) + x[2] - 2 * exp(-0.7 * t); };
      const Fit fit = fit_by(squares, residuals, {x}, {.throw_on_failure = false});
      CHECK(fit.converged == (fit.loss < 1e-9));
    }
  }
}

TEST_CASE("a valley of equal minima is converged, however far from the start") {
  for (const bool squares : {false, true}) {
    const Parameter a(1.0), b(1.0);
    const Fit fit = fit_by(squares, [&] { return a * b - array({1e6 - 1, 1e6 + 1}); }, {a, b});
    CHECK(is_close(fit.loss, 2, 1e-9));
  }
}

TEST_CASE("parameters that grow together towards an asymptote have not converged") {
  // The data is convex, so the best saturation curve is the limit v / k x, at infinite v and k.
  const Value x = array({1, 2, 3, 4, 5}), y = array({1, 2.1, 3.2, 4.4, 5.7});
  for (const bool uses_minimize : {false, true}) {
    const Parameter v(1.0, "v"), k(1.0, "k");
    const auto residuals = [&] { return v * x / (k + x) - y; };
    const FitOptions options{.throw_on_failure = false};
    const Fit fit = uses_minimize ? minimize([&] { return sum(square(residuals())); }, {v, k}, options)
                                  : least_squares(residuals, {v, k}, options);
    CHECK_FALSE(fit.converged);
  }
  const Parameter a(1.0, "a"), b(1.0, "b");  // Redundant parameters may grow large, and still be at a minimum.
  CHECK(least_squares([&] { return a * b * x - 1e12 * y; }, {a, b}).converged);
}

TEST_CASE("a loss that approaches its infimum only as all parameters grow has not converged") {
  for (const Dtype dtype : {Dtype::f64, Dtype::f32}) {
    const Value x = astype(array({-2, -1, 0.5, 2, 3, 4}), dtype), labels = x > 1;
    const std::vector<std::pair<std::function<Value(const Value&)>, bool>> losses{
        {[&](const Value& p) { return binary_cross_entropy(p[0] * x + p[1], labels); }, false},
        {[&](const Value& p) { return mse(sigmoid(p[0] * x + p[1]), labels); }, false},
        {[&](const Value& p) { return cross_entropy(stack({0 * x, p[0] * x + p[1]}, 1), labels); }, false},
        {[](const Value& p) { return sum(exp(-p)); }, false},
        {[](const Value& p) { return 1 + sum(exp(-p)); }, false},
        {[](const Value& p) { return sum(1 / (1 + square(p))); }, false},
        // These attain their minimum, the first two on an unbounded set.
        {[&](const Value& p) { return mean(square(relu(1 - (2 * labels - 1) * (p[0] * x + p[1])))); }, true},
        {[](const Value& p) { return 1 + sum(square(relu(5 - p))); }, true},
        {[&](const Value& p) { return binary_cross_entropy(p[0] * x + p[1], labels) + 1e-3 * sum(square(p)); }, true}};
    for (int index = 0; const auto& [loss, has_minimum] : losses) {
      const Parameter p(astype(array({0.5, 0.25}), dtype));
      const Fit fit = minimize([&] { return loss(p); }, {p}, {.throw_on_failure = false});
      INFO("loss ", index, " f32=", dtype == Dtype::f32, ": ", fit);
      CHECK(fit.converged == has_minimum);
      ++index;
    }
  }
}

TEST_CASE("partly separable classes have no minimum, and a scale-invariant loss has one") {
  const FitOptions options{.throw_on_failure = false};
  for (const Dtype dtype : {Dtype::f64, Dtype::f32}) {
    INFO("f32=", dtype == Dtype::f32);
    const auto make_array = [&](const Elements& numbers) { return astype(array(numbers), dtype); };
    const Parameter p(zeros({2}, dtype)), q(zeros({2}, dtype)), w(zeros({3}, dtype)), b(zeros({3}, dtype));
    const Value x = make_array({1, 2, 3, 3, 4, 5}), labels = make_array({0, 0, 0, 1, 1, 1});
    CHECK_FALSE(minimize([&] { return binary_cross_entropy(p[0] * x + p[1], labels); }, {p}, options).converged);
    CHECK_FALSE(least_squares([&] { return sigmoid(q[0] * x + q[1]) - (x > 3.5); }, {q}, options).converged);
    const Value features = reshape(make_array({-3, -2, -1, 1, 2, 3, 4, 5}), {8, 1});
    const auto compute_three_class_loss = [&] {
      return cross_entropy(matmul(features, reshape(w, {1, 3})) + b, make_array({0, 0, 0, 1, 2, 1, 2, 2}));
    };
    CHECK_FALSE(minimize(compute_three_class_loss, {w, b}, options).converged);

    for (int seed = 0; seed < 60; ++seed) {
      const Value target = Random(seed).normal({3}, dtype);
      const Parameter v(ones({3}, dtype));
      const Fit fit = minimize([&] { return -sum(v * target) / norm(v); }, {v}, options);
      INFO("seed=", seed, ": ", fit);
      CHECK((fit.converged && is_close(fit.loss, -norm(target).item(), 1e-6)));
    }
  }
}
