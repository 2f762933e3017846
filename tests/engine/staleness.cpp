// A compiled function returns what the eager function would currently return, or throws.
#include <random>
#include <thread>

#include "../helpers.hpp"

TEST_CASE("a gradient through a value made outside the function is never dropped") {
  const Parameter k(1.0, "k"), b(0.0, "b");
  const Value x = array({1, 2, 3, 4}), y = array({3, 5, 7, 9}), ridge = 100 * square(k);
  const std::vector<std::string> expected_substrings{"the parameter k", "inside the function", "stop_gradient"};
  check_error([&] { minimize([&] { return mse(k * x + b, y) + ridge; }, {k, b}); }, expected_substrings);
  check_error([&] { compile([&] { return grad(k * ridge, {k}); })(); }, expected_substrings);
  check_error([&] { compile([&] { (k * ridge).backward(); })(); }, expected_substrings);
  const auto on_another_thread = compile([&] {
    Value part;
    std::thread([&] { part = k * k; }).join();
    return grad(k * part, {k});
  });
  check_error(on_another_thread, expected_substrings);
  CHECK(compile([&] { return grad(b * ridge, {b})[0]; })().item() == 100);  // No gradient is requested through it.
  minimize([&] { return mse(k * x + b, y) + 100 * square(k); }, {k, b});
  CHECK(is_close(k.item(), 2.5 / 101.25, 1e-10));  // That is cov(x, y) / (var(x) + 100).
}

TEST_CASE("a gradient that would propagate out through an argument is an error") {
  const Value v = array({3});
  const auto differentiate = compile([](const Value& y, const Value& x) { return grad(sum(y * x), {x})[0]; });
  CHECK(differentiate(array({9}), v).item() == 9);
  check_error([&] { differentiate(v * v, v); }, {"inside the function"});
  check_error([&] { compile([](const Value& y, const Value& x) { return grad(sum(y), {x}); })(v * v, v); }, {"inside"});
  const Value captured = v * v;
  check_error([&] { compile([&](const Value& x) { return grad(sum(captured * x), {x}); })(v); }, {"captured"});
  check_error([&] { compile([&](const Value& y) { return grad(sum(y), {v}); })(captured); }, {"argument"});
}

TEST_CASE("a captured value that changes is detected") {
  double factor = 2;
  Value offset = ones({3});
  const auto f = compile([&](const Value& x) { return factor * x + offset; });
  check_elements(f(1), {3, 3, 3});
  factor = 3;
  check_error([&] { f(1); }, {"argument", "Parameter"});
  for (int call = 0; call < 5; ++call) check_elements(f(1), {4, 4, 4});
  offset = zeros({3});
  check_error(
      [&] {
        for (int call = 6; call <= 8; ++call) f(1);
      },
      {"recorded again"});

  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 engine(seed);
    const auto random_branch = compile([&](const Value& x) { return engine() % 2 == 0 ? x : -x; });
    check_error(
        [&] {
          for (int call = 0; call < 100'000; ++call) random_branch(1);
        },
        {"Random"});
  }
}

TEST_CASE("the library's own objects never become stale in a compiled function") {
  const Table table = parse_csv("a,b\n1,10\n3,30\n");
  const Value x = table.matrix({"a", "b"});
  Standardizer scale(x);
  LinearRegression line = LinearRegression().fit(array({0, 1}), array({0, 1}));
  Mlp net({1, 1});
  const Mlp net_copy = net;
  const auto f = compile([&](const Value& rows) { return Values{scale(rows), line.predict(5), net(ones({1}))}; });
  for (int call = 0; call < 5; ++call) check_elements(f(x)[0], {-1, -1, 1, 1});
  check_error([&] { f(table.matrix({"b", "a"})); }, {"fitted on the columns"});

  const TemporaryFile file("scale.json");
  save(file.path, net, Standardizer(2 * x));
  load(file.path, net, scale);
  check_elements(f(x)[0], {-1.5, -1.5, -0.5, -0.5});
  line.fit(array({0, 1}), array({0, 2}));
  check_elements(f(x)[1], {10});
  net = Mlp({1, 1}, {.seed = 7});
  check_elements(f(x)[2], net(ones({1})).to_vector());
}

TEST_CASE("train uses the state that on_epoch modifies") {
  std::vector<Elements> losses;
  for (const bool compiled : {false, true}) {
    const Mlp net({1, 1});
    double weight = 0;
    const auto loss = [&](const Value& prediction, const Value& target) { return weight * mse(prediction, target); };
    const auto increase_weight = [&](Index, const History&) { weight += 0.5; };
    const Value x = array({1, 2, 3});
    losses.push_back(
        train(net, loss, Sgd(net.parameters()), x, x, {.epochs = 7, .on_epoch = increase_weight, .compiled = compiled})
            .loss);
  }
  CHECK(losses[0][1] > 0);
  check_elements(array(losses[1]), losses[0], 1e-12);
}

TEST_CASE("varying shapes give correct results, before and after they are compiled") {
  const Parameter total(0.0);
  const auto add = compile([&](const Value& x) { total += sum(x); });
  for (int iteration = 0; iteration < 20; ++iteration) {
    for (Index n = 1; n <= 30; ++n) add(ones({n}));
  }
  CHECK(total.item() == 20 * 465);
}
