#include <random>
#include <sstream>

#include "../helpers.hpp"

TEST_CASE("a node that is used twice gets the sum of its gradients, and is visited once") {
  const Parameter p(1.0);
  Value a = p;
  for (int i = 0; i < 60; ++i) {
    a = a + a;
    if (i == 1) CHECK(grad(a, {p})[0].item() == 4);
  }
  a.backward();
  CHECK(p.grad().item() == 0x1p60);
  CHECK(topological_order(a).size() == 61);
}

TEST_CASE("backward sets gradients, and never accumulates them") {
  const Parameter p(3.0, "p");
  check_error([&] { p.grad(); }, {"the parameter p", "no gradient yet"});
  Value x = p;
  x = x * x + x;
  for (int pass = 0; pass < 2; ++pass) {
    x.backward();
    CHECK(x.item() == 12);
    CHECK(p.grad().item() == 7);
  }
  CHECK(p.grad().inputs().empty());
}

TEST_CASE("the topological order has each node after its inputs") {
  const Parameter k(2.0, "k");
  const Value shared = (k * 3).named("shared"), y = shared / exp(shared);
  std::vector<std::string_view> ops;
  for (const Value& node : topological_order(y)) ops.push_back(node.op());
  CHECK(ops == std::vector<std::string_view>{"parameter", "constant", "multiply", "identity", "exp", "divide"});
  CHECK(y.inputs()[0].name() == "shared");
}

TEST_CASE("a graph keeps its values after a parameter is assigned") {
  const Parameter w(2.0, "w");
  const Value loss = square(w), anchor = w;
  w.assign(5);
  CHECK(loss.item() == 4);
  check_error([&] { grad(loss, {w}); }, {"earlier value", "the parameter w", "rebuild", "compile"});
  CHECK(grad(loss, {anchor})[0].item() == 4);
  check_error([&] { square(w - anchor).backward(); }, {"earlier value", "the parameter w", "stop_gradient"});
  square(w - stop_gradient(anchor)).backward();
  CHECK(w.grad().item() == 6);
}

TEST_CASE("an expression outlives its function's locals") {
  const auto build_expression = [] {
    const Parameter local(3.0);
    return square(local * array({1, 2}));
  };
  const Value y = build_expression();
  sum(y).backward();
  check_elements(y, {9, 36});
}

TEST_CASE("grad gives zeros where y does not depend on x") {
  const Value a = 2, c = ones({2, 3}, Dtype::f32);
  const Values g = grad(a * a, {a, c});
  CHECK(g[0].item() == 4);
  CHECK(have_same_bits(g[1], zeros({2, 3}, Dtype::f32)));
}

TEST_CASE("misuse of backward is an error") {
  const Parameter w(array({1, 2, 3}), "w");
  check_error([&] { (w * 2).backward(); }, {"[3]", "sum or mean"});
  check_error([] { (Value(2) * 3).backward(); }, {"no Parameter"});
  check_error([&] { sum(stop_gradient(w)).backward(); }, {"no Parameter"});
  check_error([&] { grad(sum(w), {w, w}); }, {"the parameter w", "twice"});
  check_error([] { Value().item(); }, {"empty"});
}

TEST_CASE("assign keeps the shape and the dtype, and no graph") {
  const Parameter w(zeros({2}, Dtype::f32), "w");
  w.assign(1.5);
  w -= 0.5 * w;
  CHECK(have_same_bits(w, full({2}, 0.75, Dtype::f32)));
  CHECK(w.value().inputs().empty());
  check_error([&] { w.assign(zeros({3}, Dtype::f32)); }, {"the parameter w", "[2]", "[3]"});
  check_error([&] { w.assign(zeros({2})); }, {"f32", "f64"});
}

TEST_CASE("weakly typed scalars take the other operand's dtype") {
  const Value x = ones({2}, Dtype::f32), two = 2;
  CHECK((Value(1) / 2).item() == 0.5);
  CHECK((sqrt(two) * x).dtype() == Dtype::f32);
  CHECK(grad(sum(two * x), {two})[0].item() == 2);
  check_error([&] { x + ones({2}); }, {"f32", "f64", "astype"});
  check_elements(where(array({1e-300, 0}), x, 7), {1, 7});
}

TEST_CASE("a chain of a million ops differentiates, compiles, dumps and is freed on a small stack") {
  run_on_small_stack([] {
    const Parameter p(1.0);
    const auto build_chain = [&] {
      Value x = p;
      for (int i = 0; i < 1'000'000; ++i) x = -x;
      x.backward();
      return x;
    };
    const TemporaryFile file("chain.json");
    dump(build_chain(), file.path);
    CHECK(p.grad().item() == 1);
    CHECK(file.read().find("\"id\":1000000,") != std::string::npos);
    p.assign(-2);
    CHECK(compile(build_chain)().item() == -2);
    CHECK(p.grad().item() == 1);
  });
}

TEST_CASE("invalid or oversized shapes are errors") {
  check_error([] { zeros({1LL << 40, 1LL << 40}); }, {"more elements"});
  check_error([] { zeros({0, 1LL << 62, 4}); }, {"more elements"});
  check_error([] { zeros({1LL << 46}); }, {"cannot allocate"});
  check_error([] { zeros({-1}); }, {"negative"});
  check_error([] { array({1, 2, 3}, {2, 2}); }, {"3 elements", "[2, 2]"});
}

TEST_CASE("operator<< formats values") {
  std::ostringstream out;
  out << Value(1.5) << ' ' << array({1, 2, 3, 4}, {2, 2}) << ' ' << zeros({1000});
  CHECK(out.str() == "1.5 [[1, 2],\n [3, 4]] [0, 0, 0, ..., 0, 0, 0]");
}

TEST_CASE("the gradient does not depend on which intermediate values the caller still holds") {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937 rng(seed);
    const Parameter a(0.3), b(-0.8);
    Values nodes{a, b, 0.5};
    for (int i = 0; i < 200; ++i) {
      const Value x = nodes[nodes.size() - 1 - rng() % 3], y = nodes[rng() % nodes.size()];
      nodes.push_back(i % 4 == 0   ? sin(x + y)
                      : i % 4 == 1 ? x * cos(y)
                      : i % 4 == 2 ? where(x < y, x, -y)
                                   : tanh(x - y));
    }
    const Value loss = nodes.back() + a * b;
    const Elements expected = stack(grad(loss, {a, b})).to_vector();
    for (const unsigned release_period : {200, 3, 1}) {
      for (std::size_t i = 0; i < nodes.size(); i += release_period) nodes[i] = {};
      loss.backward();
      check_elements(stack({a.grad(), b.grad()}), expected, 1e-12, 1);
    }
  }
}

TEST_CASE("stored derivatives follow each op's rule for infinite and undefined terms") {
  const auto differentiate = [](double point, const std::function<Value(const Value&)>& f) {
    const Parameter x(point);
    f(x).backward();
    return x.grad().item();
  };
  CHECK(differentiate(-1, [](const Value& x) { return sqrt(relu(x)); }) == 0);
  CHECK(differentiate(-1, [](const Value& x) { return sqrt(max(x, 0)); }) == 0);
  CHECK(differentiate(0, [](const Value& x) { return 0 * sqrt(x); }) == 0);
  CHECK(differentiate(0, [](const Value& x) { return sqrt(x); }) == inf);
  CHECK(differentiate(-2, [](const Value& x) { return pow(x, 3); }) == 12);
  CHECK(std::isnan(differentiate(3, [](const Value& x) { return pow(-2, x); })));
  CHECK(is_close(differentiate(1e-200, [](const Value& x) { return 1e-300 * (1 / x); }), -1e100));
  CHECK(is_close(differentiate(1e200, [](const Value& x) { return log(1 / x); }), -1e-200));
  for (const double point : {-360, -370, -400})
    CHECK(is_close(differentiate(point, [](const Value& x) { return log(1 / (1 + exp(-x))); }), 1));
  CHECK(differentiate(1, [](const Value& x) { return sqrt(sum(zeros({0}) + x)); }) == 0);
}

TEST_CASE("a later backward pass does not change a gradient that the caller holds") {
  const Parameter p(3.0);
  square(p).backward();
  const Value first = p.grad();
  (5 * p).backward();
  CHECK(first.item() == 6);
  CHECK(p.grad().item() == 5);
}
