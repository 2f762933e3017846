#include <random>

#include "../helpers.hpp"

TEST_CASE("reading a placeholder is an error, and leaves the library usable") {
  const auto branching = compile([](const Value& x) { return x > 0 ? x : -x; });
  check_error([&] { branching(1.0); }, {"where"});
  check_error([] { compile([](const Value& x) { return Value(x.item()); })(1.0); }, {"where"});
  CHECK((Value(2) * 3).item() == 6);
  CHECK(compile([](const Value& x) { return where(x > 0, x, -x); })(-4.0).item() == 4);
}

TEST_CASE("a loss in an unselected branch may be NaN") {
  const Parameter w(array({-1, -2}));
  const auto f = compile([&](const Value& c) { where(c, sum(log(w)), sum(square(w))).backward(); });
  f(0);
  check_elements(w.grad(), {-2, -4});
}

TEST_CASE("captured values are constant, and parameters are not") {
  const Parameter w(1.0);
  const Value anchor = w;
  const auto distance = compile([&] { return w - anchor; });
  CHECK(distance().item() == 0);
  w.assign(4);
  CHECK(distance().item() == 3);
}

TEST_CASE("state that a trace would silently capture as a constant is an error") {
  int counter = 0;
  check_error([&] { compile([&](const Value& x) { return x * ++counter; })(1.0); }, {"argument", "Random"});
  std::mt19937 engine(1);
  const auto masked = compile([&](const Value& x) { return x * array({double(engine()), double(engine())}); });
  check_error([&] { masked(ones({2})); }, {"Random"});
  Value total = 0;
  check_error([&] { compile([&](const Value& x) { return total += x; })(1.0); }, {"compile"});
}

TEST_CASE("new shapes and dtypes are retraced, and the cache is bounded") {
  int trace_count = 0;
  const auto total = compile([&](const Value& x) {
    ++trace_count;
    return mean(x * 2);
  });
  for (int iteration = 0; iteration < 3; ++iteration) {
    for (const Index n : {32, 5, 1}) CHECK(total(full({n}, double(n))).item() == 2 * n);
  }
  CHECK(trace_count == 9);  // Each is traced, and then checked at its first and its second call.
  CHECK(total(ones({5}, Dtype::f32)).dtype() == Dtype::f32);
  for (Index n = 100; n < 1200; ++n) REQUIRE(total(ones({n})).item() == 2);
  trace_count = 0;
  CHECK(total(ones({5})).item() == 2);
  CHECK(trace_count == 2);
}

TEST_CASE("results and parameter values are not overwritten") {
  const Parameter w(array({1, 2})), s(1.0);
  const auto step = compile([&] { return w += w, s += s, Values{w * 10, s * 10, w, s}; });
  std::vector<Values> retained;
  for (int i = 0; i < 5; ++i)
    retained.push_back(step()), retained.back().push_back(w), retained.back().push_back(s), step();
  for (double factor = 2; const Values& results : retained) {
    check_elements(results[0], {10 * factor, 20 * factor});
    for (const int i : {2, 4}) check_elements(results[i], {factor, 2 * factor});
    CHECK(results[1].item() == 10 * factor);
    for (const int i : {3, 5}) CHECK(results[i].item() == factor);
    factor *= 4;
  }
}

TEST_CASE("outputs may be inputs, constants, views or aliases of each other") {
  const Parameter a(1.0), b(2.0);
  const auto f = compile([&](const Value& x) {
    const Value old = a, doubled = x * 2;
    a.assign(b), b.assign(old);
    return Values{x, doubled,       reshape(doubled, {2, 2}), doubled[3], slice(doubled, 1, 3), x[0], ones({2}),
                  5, slice(x, 0, 0)};
  });
  const Values results = f(array({1, 2, 3, 4}));
  const std::vector<Elements> expected{{1, 2, 3, 4}, {2, 4, 6, 8}, {2, 4, 6, 8}, {8}, {4, 6}, {1}, {1, 1}, {5}, {}};
  for (std::size_t i = 0; i < expected.size(); ++i) check_elements(results[i], expected[i]);
  CHECK(results[2].shape() == Shape{2, 2});
  CHECK((a.item() == 2 && b.item() == 1));
}

TEST_CASE("aliased or zero arguments in the first call do not specialize the trace") {
  const Value captured = array({1, 1});
  const auto f = compile([&](const Value& a, const Value& b, const Value& c) { return (a - b) * c + captured; });
  check_elements(f(captured, captured, 0.0), {1, 1});
  check_elements(f(array({5, 7}), array({1, 2}), 2.0), {9, 11});
}

TEST_CASE("no graph passes through a compiled call, unless it is being traced") {
  const Parameter w(3.0);
  const auto f = compile([&] { return square(w); });
  check_error([&] { (f() + w).backward(); }, {"call the function itself"});
  check_error([&] { grad(f(), {w}); }, {"call the function itself"});
  check_error([&] { summary(f()); }, {"call the function itself"});
  check_error([&] { compile([&](const Value& x) { (x * w).backward(); })(w); }, {"argument depends on a parameter"});
  compile([&] { f().backward(); })();
  CHECK(w.grad().item() == 6);
}

TEST_CASE("a function may take several steps, and create local parameters") {
  const Parameter w(1.0);
  compile([&] {
    for (int i = 0; i < 2; ++i) square(w).backward(), w -= 0.1 * w.grad();
  })();
  CHECK(is_close(w.item(), 0.64));
  const auto differentiate = compile([](const Value& x) {
    const Parameter local(2.0);
    (local * x).backward();
    return local.grad();
  });
  CHECK(differentiate(5.0).item() == 5);
}

TEST_CASE("rewrites keep NaN, infinities and extreme scales") {
  const auto check_agreement = [](const Function& f, const Values& xs) {
    const Values eager = compute_value_and_gradients(f, xs, false), compiled = compute_value_and_gradients(f, xs, true);
    for (std::size_t i = 0; i < eager.size(); ++i) check_elements(compiled[i], eager[i].to_vector());
  };
  const Value special = array({inf, not_a_number, 0, 1});
  check_agreement([](const Values& x) { return x[0] - Value(x[0]); }, {special});
  check_agreement([](const Values& x) { return x[0] / Value(x[0]); }, {special});
  check_agreement([](const Values& x) { return x[0] * 0; }, {special});
  check_agreement([](const Values& x) { return (x[0] - x[1]) * exp(x[1] - x[0]); }, {special, 2});
  check_agreement([](const Values& x) { return sum(x[1] * x[0] * x[0]); }, {full({40}, 1e-200), 1e200});
  check_agreement([](const Values& x) { return tanh(sum(x[1] * x[0] * x[0])); }, {full({4}, 1e155), 1e-311});
  check_agreement([](const Values& x) { return x[0] / x[1]; }, {full({40}, 1e-310), 1e-310});
  check_agreement([](const Values& x) { return x[0] / x[1] == 1; }, {full({40}, 49), 49});
  check_agreement([](const Values& x) { return is_nan(grad(sum(where(x[0] > 0, sqrt(x[0]), 0)), {x[0]})[0]); },
                  {array({-1, 1})});
}

TEST_CASE("eager and compiled agree around each block and chunk length") {
  std::vector<Index> lengths;
  for (Index n = 1; n <= 70; ++n) lengths.push_back(n);
  for (const Index boundary : {128, 768, 4096, 16384, 24576, 49152}) {
    lengths.insert(lengths.end(), {boundary - 1, boundary, boundary + 1});
  }
  on_each_instruction_set([&] {
    for (const Dtype dtype : {Dtype::f64, Dtype::f32}) {
      for (const Index n : lengths) {
        INFO(n);
        const Value x = Random(n).uniform({n}, dtype) + 0.5, k = full({}, 0.3, dtype);
        const Function f = [](const Values& v) { return log(v[0]) * v[1] + mean(square(v[1] / v[0])); };
        const Values eager = compute_value_and_gradients(f, {x, k}, false),
                     compiled = compute_value_and_gradients(f, {x, k}, true);
        for (int i = 0; i < 3; ++i) {
          check_elements(compiled[i], eager[i].to_vector(), dtype == Dtype::f64 ? 1e-13 : 1e-5, 1);
        }
      }
    }
  });
}

TEST_CASE("a tensor as small as a double still gets capacity for a full block") {
  const auto f = compile([](const Value& x) { return x * x / sum(x * x) + (x + 1) * sum(x + 1); });
  check_elements(f(astype(array({3, 4}), Dtype::f32)), {36.36, 45.64}, 1e-6);
}

TEST_CASE("a captured row is broadcast a chunk at a time, and still has a gradient") {
  const Value row = array({1, 2}), x = ones({50'000, 2});
  const auto f = compile([&](const Value& rows) { return grad(sum(square(rows - row)), {row})[0]; });
  check_elements(f(x), {0, 100'000});
  CHECK(f.listing(x).find("broadcast_to") != std::string::npos);
}

TEST_CASE("an eager backward pass over large tensors gives the analytic derivatives") {
  const Value x = Random(1).normal({300'001});
  const Parameter k(0.5), shift(zeros({300'001}));
  sum(where(x > 0, k * sqrt(x + shift), tanh(k * x))).backward();
  check_elements(k.grad(), {sum(where(x > 0, sqrt(x), x * (1 - square(tanh(0.5 * x))))).item()}, 1e-12);
  check_elements(shift.grad(), where(x > 0, 0.25 / sqrt(x), 0).to_vector());
}

TEST_CASE("the housing regression compiles to one pass over the data") {
  const Parameter k(0.0), b(0.0);
  const std::string listing =
      compile([&] { mse(k * get_housing_table()["RM"] + b, get_housing_table()["MEDV"]).backward(); }).listing();
  REQUIRE(listing.contains("loop over 506"));
  CHECK(listing.find("loop over 506") == listing.rfind("loop over"));
  CHECK(listing.find("store") == std::string::npos);
}

TEST_CASE("a loop over scalars runs as vector instructions") {
  const Value x = get_housing_table()["RM"], y = get_housing_table()["MEDV"];
  const Parameter k(23.0), b(90.0);
  const auto loop = compile([&](const Value& rooms) {
    Value loss = 0;
    for (Index i = 0; i < 506; ++i) loss += square(k * rooms[i] + b - y[i]);
    (loss / 506).backward();
  });
  loop(x);
  CHECK(is_close(k.grad().item(), 2678.553091229249));
  CHECK(is_close(b.grad().item(), 424.0275691699605));
  CHECK(loop.listing(x).size() < 1000);
}

TEST_CASE("a long tensor chain spans several instruction lists") {
  const Function f = [](const Values& x) {
    Value y = x[0];
    for (int i = 0; i < 300; ++i) y = sin(y) + x[0] * 0.01;
    return y;
  };
  run_on_small_stack([&] {
    const Values xs{Random(1).uniform({300})}, eager = compute_value_and_gradients(f, xs, false),
                                               compiled = compute_value_and_gradients(f, xs, true);
    for (int i = 0; i < 2; ++i) check_elements(compiled[i], eager[i].to_vector(), 1e-12);
  });
}

TEST_CASE("a matmul fused with a bias or a derivative factor matches the separate ops") {
  const Function layers = [](const Values& v) { return square(matmul(tanh(matmul(v[0], v[1]) + v[2]), v[3])); };
  for (const Shape& sizes : {Shape{1, 3, 5, 2}, {7, 1, 9, 1}, {13, 300, 19, 290}, {4097, 2, 33, 1}}) {
    const Random rng(5);
    const Values xs{rng.normal({sizes[0], sizes[1]}), rng.normal({sizes[1], sizes[2]}) / 9, rng.normal({sizes[2]}),
                    rng.normal({sizes[2], sizes[3]})};
    const Values eager = compute_value_and_gradients(layers, xs, false),
                 compiled = compute_value_and_gradients(layers, xs, true);
    for (std::size_t i = 0; i < eager.size(); ++i) check_elements(compiled[i], eager[i].to_vector(), 1e-10, 1e-10);
  }
}

TEST_CASE("one non-finite gradient among hundreds aborts a step, and a retained result does not change") {
  std::vector<Parameter> p;
  for (int i = 1; i <= 300; ++i) p.emplace_back(i);
  const Sgd sgd(p, {.rate = 1});
  const auto step = compile([&] {
    Value total = 0;
    for (const Parameter& parameter : p) total += sqrt(parameter);
    sgd.step(total);
    return total;
  });
  const Value first = step();
  const double before = first.item();
  CHECK(step().item() < before);
  CHECK(first.item() == before);
  const double last = p.back().item();
  p[150].assign(0);
  check_error([&] { step(); }, {"not finite"});
  CHECK(p.back().item() == last);
}

TEST_CASE("a long chain of scalars, which cannot be vectorized, runs on a small stack") {
  run_on_small_stack([] {
    const auto iterate = compile([](Value x) {
      for (int i = 0; i < 20000; ++i) x = -(x + 1);  // Two iterations are the identity.
      return x;
    });
    CHECK(iterate(3.0).item() == 3);
  });
}

TEST_CASE("a matrix times a vector inside a loop is correct for any row count") {
  const Function model = [](const Values& v) { return square(matmul(v[0], v[1]) + 1); };
  on_each_instruction_set([&] {
    for (const Dtype dtype : {Dtype::f64, Dtype::f32}) {
      for (const Shape& shape : {Shape{2, 2}, {33, 3}, {129, 37}, {1025, 256}, {20001, 5}}) {
        const auto rows = static_cast<double>(shape[0]), columns = static_cast<double>(shape[1]);
        const Values exact_results =
            compute_value_and_gradients(model, {full(shape, 2, dtype), full({shape[1]}, 0.5, dtype)}, true);
        check_elements(exact_results[0], Elements(shape[0], (columns + 1) * (columns + 1)), 0);
        check_elements(exact_results[2], Elements(shape[1], 4 * rows * (columns + 1)), 0);

        const Values xs{Random(1).normal(shape, dtype), Random(2).normal({shape[1]}, dtype)};
        const Values eager = compute_value_and_gradients(model, xs, false),
                     compiled = compute_value_and_gradients(model, xs, true);
        for (const int i : {0, 2}) {
          CHECK((norm(compiled[i] - eager[i]) / norm(eager[i])).item() < (dtype == Dtype::f64 ? 1e-13 : 1e-5));
        }
      }
    }
  });
}
