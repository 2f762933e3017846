#include <algorithm>

#include "../helpers.hpp"

TEST_CASE("grad of grad") {
  const Value x = 2;
  Value y = pow(x, 5);
  for (const double expected : {80, 160, 240, 240, 120, 0}) CHECK((y = grad(y, {x})[0]).item() == expected);
}

TEST_CASE("jacobian and hessian") {
  const Value x = array({2, 3});
  check_elements(jacobian(stack({x[0] * x[1], x[0], square(x[1])}), x), {3, 2, 1, 0, 0, 6});
  check_elements(jacobian(square(x), x), {4, 0, 0, 6});
  CHECK(have_same_bits(jacobian(ones({3}), x), zeros({3, 2})));
  const auto compute_hessian = [](const Value& v) { return hessian(square(v[0]) * pow(v[1], 3), v); };
  check_elements(compute_hessian(x), {54, 108, 108, 72});
  check_elements(compile(compute_hessian)(x), {54, 108, 108, 72});
}

TEST_CASE("a custom op with a derivative on doubles is differentiable only once") {
  const auto cube = custom_op("cube", [](double x) { return x * x * x; }, [](double x) { return 3 * x * x; });
  for (const bool compiled : {false, true}) {
    const Values results =
        compute_value_and_gradients([&](const Values& x) { return cube(x[0]); }, {array({1, 2})}, compiled);
    check_elements(results[0], {1, 8}), check_elements(results[1], {3, 12});
  }
  const Value x = 2;
  CHECK(cube(x).op() == "cube");
  check_error([&] { hessian(cube(x), x); }, {"cube", "second derivative"});
}

TEST_CASE("check_gradients detects an incorrect first or second derivative") {
  const auto square_double = [](double x) { return x * x; };
  const auto incorrect = custom_op("wrong", square_double, [](const Value& x) { return 2.001 * x; });
  check_error([&] { check_gradients([&](const Value& x) { return incorrect(x); }, array({1, 2})); },
              {"first derivative", "element 0"});
  const auto detached = custom_op("flat", square_double, [](const Value& x) { return 2 * stop_gradient(x); });
  check_error([&] { check_gradients([&](const Value& x) { return detached(x); }, 3); }, {"second derivative"});
}

TEST_CASE("Random draws the same values eagerly and compiled, and new ones in each call") {
  const Random eager(7), traced(7);
  const auto draw = compile([&] { return traced.uniform({50}); });
  const Value first = draw();
  CHECK(have_same_bits(first, eager.uniform({50})));
  CHECK(have_same_bits(draw(), eager.uniform({50})));
  CHECK_FALSE(have_same_bits(first, draw()));
  CHECK_FALSE(have_same_bits(first, Random(8).uniform({50})));
}

TEST_CASE("Random has the expected moments") {
  const Random rng(1);
  const Value u = rng.uniform({100'000}), z = rng.normal({100'000}),
              dropout_output = dropout(ones({100'000}), 0.25, rng);
  check_elements(stack({mean(u), 12 * variance(u), mean(z), variance(z), mean(pow(z, 4)) / 3, mean(dropout_output),
                        mean(dropout_output == 0)}),
                 {0.5, 1, 0, 1, 1, 1, 0.25}, 0.015, 1);
  CHECK(std::abs(correlation(u, rng.uniform({100'000}))) < 0.015);
  Elements order = rng.permutation(100).to_vector();
  CHECK_FALSE(std::ranges::is_sorted(order));
  std::ranges::sort(order);
  for (int i = 0; i < 100; ++i) CHECK(order[i] == i);
  check_error([&] { dropout(u, 1, rng); }, {"below 1"});
}

TEST_CASE("a Jacobian can be differentiated, also with respect to intermediate values") {
  const Value x = array({0.3, -0.7, 1.1});
  check_gradients([](const Value& v) { return square(hessian(sum(sin(v)) * sum(square(v)), v)); }, x);
  check_gradients([](const Value& v) { return square(jacobian(exp(concat({v, v * v})), v)); }, x);
  const Parameter scale(2.0);
  const Value doubled = 2 * scale,
              derivatives = jacobian(doubled * square(x), x);  // It is 2 doubled x on the diagonal.
  check_elements(grad(sum(derivatives), {doubled})[0], {1.4});
  sum(derivatives).backward();
  check_elements(scale.grad(), {2.8});
}

TEST_CASE("a custom derivative may call grad, and the incoming gradient is constant there") {
  const auto square_first = [](const Values& in) { return in[0] * in[0]; };
  const CustomTensorOp scales_afterwards = custom_tensor_op(
      "square", square_first,
      [](const Values& in, const Value&, const Value& g, int) { return g * grad(sum(in[0] * in[0]), {in[0]})[0]; });
  const CustomTensorOp scales_inside = custom_tensor_op(
      "square", square_first,
      [](const Values& in, const Value&, const Value& g, int) { return grad(sum(in[0] * in[0] * g), {in[0]})[0]; });
  const CustomOp elementwise =
      custom_op("square", [](double x) { return x * x; }, [](const Value& x) { return grad(sum(x * x), {x})[0]; });
  for (const auto& op :
       std::vector<std::function<Value(const Value&)>>{scales_afterwards, scales_inside, elementwise}) {
    const Parameter x(3.0);
    op(x).backward();
    CHECK(x.grad().item() == 6);
    compile([&] { square(op(x)).backward(); })();
    CHECK(x.grad().item() == 108);
    for (const bool compiled : {false, true}) {  // x⁴, 4x³ and 12x²
      const Values results =
          compute_value_and_gradients([&](const Values& in) { return square(op(in[0])); }, {3}, compiled, true);
      check_elements(stack(results), {81, 108, 108});
    }
    minimize([&] { return op(x - 1); }, {x});
    check_elements(x, {1}, 1e-8);
  }
}

TEST_CASE("a nested grad gives partial derivatives, also if the inputs depend on each other") {
  const auto multiply = [](const Values& in) { return in[0] * in[1]; };
  const CustomTensorOp product = custom_tensor_op(
      "product", multiply,
      [&](const Values& in, const Value&, const Value& g, int i) { return grad(sum(g * multiply(in)), in)[i]; });
  const CustomOp elementwise = custom_op(
      "product", [](double a, double b) { return a * b; },
      [](const Value& a, const Value& b) { return grad(sum(a * b), {a})[0]; },
      [](const Value& a, const Value& b) { return grad(sum(a * b), {b})[0]; });
  CHECK_NOTHROW(check_gradients([&](const Value& x) { return product(x, x) + product(x, exp(x)); }, array({1, 2})));
  CHECK_NOTHROW(check_gradients([&](const Value& x) { return elementwise(x, sum(x)); }, array({1, 2})));
}

TEST_CASE("second derivatives of a Euclidean length at the origin are exact or NaN") {
  using Unary = Value (*)(const Value&);
  const std::array<Unary, 2> lengths{[](const Value& x) { return norm(x); },
                                     [](const Value& x) { return hypot(x[0], x[1]); }};
  // If f'(0) = 0, the Hessian of f(|x|) is f''(0) I.
  const std::vector<std::pair<Unary, double>> functions{
      {[](const Value& r) { return square(r); }, 2},           {[](const Value& r) { return pow(r, 2); }, 2},
      {[](const Value& r) { return exp(-r * r); }, -2},        {[](const Value& r) { return cos(r); }, -1},
      {[](const Value& r) { return square(relu(r - 1)); }, 0}, {[](const Value& r) { return where(r > 0, r, 0); }, 0},
      {[](const Value& r) { return +r; }, not_a_number}};
  for (const Dtype dtype : {Dtype::f64, Dtype::f32}) {
    for (const Unary length : lengths) {
      for (const auto& [f, expected] : functions) {
        const auto differentiate = [&](const Value& x) {
          return Values{grad(f(length(x)), {x})[0], hessian(f(length(x)), x)};
        };
        for (const Values& results : {differentiate(zeros({2}, dtype)), compile(differentiate)(zeros({2}, dtype))}) {
          check_elements(results[0], {0, 0});
          check_elements(results[1], {expected, 0, 0, expected});
        }
      }
    }
  }
  const Value origin = zeros({2}), rows = array({0, 0, 3, 4}, {2, 2});
  check_elements(hessian(square(stddev(origin)), origin), {0.5, -0.5, -0.5, 0.5});
  check_elements(hessian(norm(origin) * norm(origin), origin), {2, 0, 0, 2});
  check_elements(hessian(mse(norm(rows, 1), zeros({2})), rows)[0, 0], {1, 0, 0, 0});
  check_elements(hessian(norm(rows, 1)[1], rows)[0, 0], {0, 0, 0, 0});
}

TEST_CASE("the gradient of a Euclidean length keeps its range, and stays 0 where it is masked") {
  const auto differentiate_spline = [](const Value& x) {
    const Value r = hypot(x[0], x[1]), length = norm(x);
    return grad(where(r > 0, r * r * log(r) + length * length * log(length), 0), {x})[0];
  };
  check_elements(differentiate_spline(zeros({2})), {0, 0});
  check_elements(compile(differentiate_spline)(zeros({2})), {0, 0});
  const Value x = astype(array({3e25, 4e25}), Dtype::f32);
  check_elements(grad(square(hypot(x[0], x[1]) * 1e-25), {x})[0], {6e-25, 8e-25}, 1e-6);
}

TEST_CASE("a custom derivative may differentiate with respect to the result, and may ignore an input") {
  const CustomTensorOp exponential = custom_tensor_op(
      "exponential", [](const Values& in) { return exp(in[0]); },
      [](const Values&, const Value& r, const Value& g, int) { return grad(sum(g * r * r / 2), {r})[0]; });
  const CustomTensorOp square_first = custom_tensor_op(
      "square_first", [](const Values& in) { return square(in[0]); },
      [](const Values& in, const Value&, const Value& g, int i) { return grad(sum(g * square(in[0])), {in[i]})[0]; });
  CHECK_NOTHROW(
      check_gradients([&](const Value& x) { return square(exponential(x)) + square_first(x, x); }, array({0, 1})));
  const CustomOp power = custom_op(
      "power", [](double x, double k) { return std::pow(x, k); },
      [](const Value& x, const Value& k) { return k.item() * pow(x, k.item() - 1); },
      [](const Value& x, const Value& k) { return pow(x, k) * log(x); });
  const Value x = array({1, 2});
  check_elements(grad(sum(power(x, 3)), {x})[0], {3, 12});
}

TEST_CASE("a Jacobian passes no gradient through a comparison") {
  const Parameter p(array({1, 2})), threshold(0.0);
  const Value x = p, mask = matmul(array({inf, 0, 0, 1}, {2, 2}), x) > threshold;
  sum(jacobian(x * x * mask, x)).backward();
  check_elements(p.grad(), {2, 2});
  check_error([&] { threshold.grad(); }, {"no gradient"});
}

TEST_CASE("a Jacobian does not copy the elements of earlier ones, so that Newton's method can run long") {
  Value x = array({1, 2});
  for (int iteration = 0; iteration < 60; ++iteration) {
    const Value residuals = x * x - array({2, 3});
    x = x - solve(jacobian(residuals, x), residuals);
  }
  check_elements(x, {std::sqrt(2), std::sqrt(3)});
}
