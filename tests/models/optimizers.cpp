#include <fstream>
#include <nlohmann/json.hpp>

#include "../helpers.hpp"

TEST_CASE("100 steps of each optimizer match PyTorch") {
  const auto expected = nlohmann::json::parse(std::ifstream(FIXTURES "/optimizers.json"));
  for (const bool compiled : {false, true}) {
    const Parameter w(zeros({3})), b(0.0);
    const std::map<std::string, Optimizer> optimizers{
        {"sgd", Sgd({w, b}, {.rate = 0.02})},
        {"momentum", Sgd({w, b}, {.rate = 0.02, .momentum = 0.9, .weight_decay = 0.1})},
        {"clipped", Sgd({w, b}, {.rate = 0.02, .momentum = 0.5, .clip_norm = 1})},
        {"adam", Adam({w, b}, {.rate = 0.05})},
        {"adamw", Adam({w, b}, {.rate = 0.05, .beta1 = 0.8, .beta2 = 0.99, .epsilon = 1e-3, .weight_decay = 0.2})}};
    for (const auto& entry : optimizers) {
      INFO(entry.first);
      w.assign(array({1.5, -2, 0.5})), b.assign(0.25);
      std::function<void()> step = [&] { entry.second.step(sum(square(w * w - b)) + sum(sin(w * b))); };
      if (compiled) step = compile(step);
      for (int i = 0; i < 100; ++i) step();
      check_elements(concat({w, reshape(b, {1})}), expected[entry.first].get<Elements>(), 1e-11);
    }
  }
}

TEST_CASE("steps need no zeroing, but do need a fresh loss") {
  const Parameter w(1.0, "w");
  const Sgd sgd({w}, {.rate = 0.1});
  sgd.step(square(w));
  const Value loss = square(w);
  sgd.step(loss);
  CHECK(is_close(w.item(), 0.64));
  CHECK(is_close(w.grad().item(), 1.6));
  check_error([&] { sgd.step(loss); }, {"the parameter w", "rebuild", "compile"});
  check_error([&] { sgd.step(Value(1) + 2); }, {"none of"});
  check_error([&] { Sgd({w, w}); }, {"the parameter w", "twice"});
  check_error([&] { Adam({w}, {.beta1 = 1}); }, {"beta1"});
}

TEST_CASE("a step moves only the parameters that its loss reaches") {
  const Parameter used(ones({600})), idle(1.0), foreign(1.0);
  const Adam adam({used, idle}, {.rate = 0.1, .weight_decay = 0.5});
  adam.step(sum(used) * idle);
  const double before = idle.item();
  adam.step(sum(used) * foreign);
  CHECK(idle.item() == before);
  check_elements(used, Elements(600, 0.85 * 0.95 - 0.1), 1e-7);
  check_error([&] { foreign.grad(); }, {"no gradient"});
}

TEST_CASE("assign and set_rate take effect between compiled steps") {
  const Parameter w(1.0);
  const Sgd sgd({w}, {.rate = 0.25});
  const auto step = compile([&] { sgd.step(square(w)); });
  step();
  CHECK(w.item() == 0.5);
  w.assign(8), sgd.set_rate(0.125), step();
  CHECK(w.item() == 6);
  CHECK(sgd.steps() == 2);
}

TEST_CASE("a step whose new state overflows changes nothing") {
  for (const Index size : {1, 1000}) {
    for (const bool compiled : {false, true}) {
      const Parameter w(ones({size}, Dtype::f32));
      const Adam adam({w});
      std::function<void()> step = [&] { adam.step(sum(w * 1e21)); };
      check_error(compiled ? compile(step) : step, {"square", "inf", "nothing was changed"});
      check_elements(w, Elements(size, 1));
      CHECK(adam.steps() == 0);
      check_elements(adam.state()[2], Elements(size, 0));
      check_error([&] { w.grad(); }, {"no gradient"});
    }
  }
}
