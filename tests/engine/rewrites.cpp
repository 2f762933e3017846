// A rewrite may change rounding, but not the range, and it may not undo a cancellation.
#include "../helpers.hpp"

TEST_CASE("an accumulation keeps the user's associativity and order") {
  const Value b = 1.7e15 + 1000 * arange(2000), a = b + 1;
  const auto accumulate_with = [&](auto step) {
    const auto f = [&](const Value& p, const Value& q) {
      Value total = 0;
      for (Index i = 0; i < 2000; ++i) total = step(total, p[i], q[i]);
      return total;
    };
    return compile(f)(a, b).item();
  };
  CHECK(accumulate_with([](const Value& total, const Value& p, const Value& q) { return total + (p - q); }) == 2000);
  CHECK(accumulate_with([](const Value& total, const Value& p, const Value& q) { return (p - q) + total; }) == 2000);
  CHECK(accumulate_with([](const Value& total, const Value& p, const Value& q) { return total + p - q; }) == 2000);
}

TEST_CASE("hoisting a factor does not change the range") {
  const auto ratio = compile([](const Value& a, const Value& b) { return square(a * 1e-10) / square(b * 1e-10); });
  check_elements(ratio(full({40}, 1e19, Dtype::f32), full({40}, 2e19, Dtype::f32)), Elements(40, 0.25), 1e-6);
  const auto inverse = compile([](const Value& a) { return 1 / sum(square(a * 1e-50)); });
  check_elements(inverse(full({40}, 1e160)), {1e-220 / 40}, 1e-13);

  const Parameter w(ones({}, Dtype::f32));
  const Value x = full({400'000}, 1e-23, Dtype::f32);
  const auto run_backward = [&] { sum(w * x * x * 1e11).backward(); };
  run_backward();
  check_elements(w.grad(), {4e-30}, 1e-5);
  w.assign(2);
  compile(run_backward)();
  check_elements(w.grad(), {4e-30}, 1e-5);
}

TEST_CASE("a difference of equal products stays 0") {
  const Value x = Random().uniform({100});
  check_elements(compile([](const Value& a, const Value& b) { return a * 0.3 - b * 0.3; })(x, x + 0), Elements(100, 0));
}

TEST_CASE("a node whose users are all empty needs no memory") {
  CHECK(compile([](const Value& x) { return sum(take(matmul(x, x), zeros({0}))); })(ones({3, 3})).item() == 0);
}

TEST_CASE("the fast-math program is the one that runs") {
  // It multiplies by 1/49, where the exact one divides; and 49 × (1/49) is just below 1.
  const auto ratio = [](const Value& x, const Value& divisor) { return x / divisor; };
  const Value x = full({100}, 49);
  CHECK(compile(ratio)(x, 49).to_vector() == Elements(100, 49 * (1.0 / 49)));
  CHECK(compile(ratio, {.fast_math = false})(x, 49).to_vector() == Elements(100, 1));
}

TEST_CASE("a tall, narrow matrix times a vector is a loop over its columns") {
  const Value x = Random(1).normal({300, 3}), y = Random(2).normal({300});
  const Parameter w(array({1, -2, 3}));
  const auto compute_gradient = [&](const Value& matrix) { return grad(sum(square(matmul(matrix, w) - y)), {w})[0]; };
  const auto captured = compile([&] { return compute_gradient(x); });
  CHECK(!captured.listing().contains("matmul"));
  CHECK(!captured.listing().contains("transpose"));
  check_elements(captured(), compute_gradient(x).to_vector(), 1e-12);
  check_elements(compile(compute_gradient)(x), compute_gradient(x).to_vector(), 1e-12);
}

TEST_CASE("an op that can throw runs even if its result is unused") {
  const Random rng;
  const CustomOp checked = custom_op(
      "checked", [](double x) { return x < 0 ? throw Error("[checked] x is negative") : x; },
      [](double) { return 1.0; });
  const Value matrix = ones({3, 2});
  const std::vector<std::function<Value(const Value&)>> ops{
      [&](const Value& x) { return take(matrix, x); },
      [&](const Value& x) { return one_hot(x, 3); },
      [&](const Value& x) { return cross_entropy(matrix[0], x[0]); },
      [&](const Value& x) { return binary_cross_entropy(matrix[0], x); },
      [&](const Value& x) { return rng.categorical(sqrt(x)); },
      [&](const Value& x) { return log_det(x * eye(2)); },
      [&](const Value& x) { return cholesky(x * eye(2)); },
      [&](const Value& x) { return solve((x + 1) * eye(2), x); },
      [&](const Value& x) { return solve_lower((x + 1) * eye(2), x); },
      [&](const Value& x) { return attention(eye(2), eye(2), eye(2), {.mask = x}); },
      [&](const Value& x) { return checked(x); }};
  for (const auto& op : ops) {
    for (const bool fast_math : {false, true}) {
      const Parameter call_count(0.0);
      const auto discard_result = compile(
          [&](const Value& x) {
            op(x);
            call_count += 1;
          },
          {fast_math});
      discard_result(array({1, 1}));
      CHECK_THROWS_AS(discard_result(array({-1, 1})), Error);
      CHECK(call_count.item() == 1);
    }
  }
}

TEST_CASE("the compiled gradient of log_det throws for a negative determinant, as eager code does") {
  const Parameter a(array({1, 2, 2, 1}, {2, 2}));
  check_error(compile([&] { log_det(a).backward(); }), {"the determinant is negative"});
}
