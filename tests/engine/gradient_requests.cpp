// The gradient that a caller gets is the one with respect to the value that the caller named.
#include "../helpers.hpp"

TEST_CASE("a no-op still returns a distinct value") {
  const std::vector<std::function<Value(const Value&)>> no_ops{[](const Value& x) { return reshape(x, {2}); },
                                                               [](const Value& x) { return reshape(x, {-1}); },
                                                               [](const Value& x) { return transpose(x); },
                                                               [](const Value& x) { return transpose(x, 0, 0); },
                                                               [](const Value& x) { return broadcast_to(x, {2}); },
                                                               [](const Value& x) { return astype(x, Dtype::f64); },
                                                               [](const Value& x) { return +x; },
                                                               [](const Value& x) { return dropout(x, 0, Random()); },
                                                               [](const Value& x) { return slice(x, 0, 2); },
                                                               [](const Value& x) { return concat({x}); },
                                                               [](const Value& x) {
                                                                 Value total;
                                                                 return total += x;
                                                               }};
  for (const auto& no_op : no_ops) {
    const auto differentiate = [&](const Value& a) {
      const Value b = no_op(a);
      return grad(sum(a * b * b), {b, a});
    };
    for (const Values& gradients : {differentiate(array({1, 2})), compile(differentiate)(array({1, 2}))}) {
      check_elements(gradients[0], {2, 8});   // 2ab
      check_elements(gradients[1], {3, 12});  // 3a²
    }
  }
}

TEST_CASE("the gradients of the two operands of a sum are distinct values") {
  const Parameter a(array({1, 2})), b(array({3, 4}));
  const Value loss = sum(square(a + b));
  loss.backward();
  for (const Values& g : {grad(loss, {a, b}), Values{a.grad(), b.grad()}}) {
    check_elements(grad(sum(g[0] + 2 * g[1]), {g[0]})[0], {1, 1});
  }
}

TEST_CASE("a requested value that only repeats or overlaps what y uses is an error") {
  const std::vector<std::function<Values(const Value&)>> requests{
      [](const Value& x) { return grad(x[0, 0] * x[0, 1], {x[0, 0]}); },
      [](const Value& x) { return grad(sum(x * x), {x[1]}); },
      [](const Value& x) { return grad(sum(x * x), {x, x[1]}); },
      [](const Value& x) { return grad(sum(x[1]), {x[1, 0]}); },
      [](const Value& x) { return grad(x[1, 0], {slice(x, 0, 1, 1)}); },
      [](const Value& x) { return grad(sum(take(x, {1})), {transpose(x)[0]}); },
      [](const Value& x) { return grad(sum(x), {reshape(x, {4})}); },
      [](const Value& x) { return grad(sum(x), {x.named("x")}); },
      [](const Value& x) { return grad(sum(exp(2 * x)), {exp(2 * x)}); },
      [](const Value& x) { return grad(sum(square(x)), {concat({x, ones({1, 2})})}); },
      [](const Value& x) { return Values{hessian(x[0, 0] * x[1, 1], stack({x[0, 0], x[1, 1]}))}; },
      [](const Value& x) {
        const Value a = sum(x), b = mean(x);
        return grad(a * b, {stack({a, b})});
      },
      [](const Value& x) { return Values{jacobian(square(x), x[0])}; }};
  const Value x = array({1, 2, 3, 4}, {2, 2});
  for (const auto& request : requests) {
    check_error([&] { request(x); }, {"is not in y's graph", "variable"});
    check_error([&] { compile(request)(x); }, {"is not in y's graph"});
  }
}

TEST_CASE("a requested value that is unrelated to y gets zeros") {
  const Value x = array({1, 2}), first = x[0], second = x[1], a = 2, b = 2;
  CHECK(grad(first * first, {second})[0].item() == 0);
  CHECK(grad(sum(exp(x)), {sum(2 * x)})[0].item() == 0);
  CHECK(grad(exp(a), {exp(b)})[0].item() == 0);
  CHECK(hessian(first * sum(x), first).item() == 0);
  check_elements(grad(first * first, {stack({second, b})})[0], {0, 0});
  const Value left = +x, right = +x;  // Listing both distinguishes them.
  check_elements(concat(grad(sum(square(left)), {left, right})), {2, 4, 0, 0});
}

TEST_CASE("a value that is listed twice is an error") {
  const Values copies(3, 1.0);
  check_error([&] { grad(copies[0] + 2 * copies[1] + 3 * copies[2], copies); }, {"xs[0] and xs[1]", "separately"});
}

TEST_CASE("a compiled function distinguishes one value that is passed twice from two equal values") {
  const auto differentiate = compile([](const Value& a, const Value& b) { return grad(a * b, {a})[0]; });
  const Value x = 3, equal = 3;
  for (int iteration = 0; iteration < 5; ++iteration) {
    CHECK(differentiate(x, x).item() == 6);
    CHECK(differentiate(x, equal).item() == 3);
  }
  check_error([&] { compile([](const Value& a, const Value& b) { return grad(a * b, {a, b}); })(x, x); }, {"twice"});
}

TEST_CASE("a compiled function checks an unreached argument against y's graph, as eager code does") {
  const auto differentiate = compile([](const Value& a, const Value& b) { return grad(sin(a[0]) * 2, {b})[0]; });
  const Value x = array({1, 2});
  for (int iteration = 0; iteration < 5; ++iteration) {
    CHECK(differentiate(x, x[1]).item() == 0);
    CHECK(differentiate(x, cos(x[0])).item() == 0);
    check_error([&] { differentiate(x, x[0]); }, {"is not in y's graph"});
    check_error([&] { differentiate(x, sin(x[0])); }, {"is not in y's graph"});
  }
}
