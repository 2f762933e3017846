// Buffers are saved, but never trained.
#include "../helpers.hpp"
#include "fixtures/every_layer.hpp"

namespace {

Value compute_l2_penalty(const std::vector<Parameter>& parameters) {
  Value penalty = 0;
  for (const Parameter& p : parameters) penalty += sum(square(p));
  return penalty;
}

}  // namespace

TEST_CASE("no loss, optimizer or search moves BatchNorm's running statistics") {
  const BatchNorm original(2);
  for (const BatchNorm& norm : {original, clone(original)}) {
    norm.running_mean.assign(array({10, 20}));
    norm.running_var.assign(array({4, 9}));
    const auto compute_loss = [&] { return compute_l2_penalty(norm.parameters()); };
    const Adam adam(norm.parameters(), {.rate = 0.1, .weight_decay = 0.1});
    adam.step(compute_loss());
    compile([&] { adam.step(compute_loss()); })();
    compute_loss().backward();
    for (const Parameter& p : norm.parameters()) p -= 0.1 * p.grad();
    CHECK(norm.weight[0].item() < 0.8);
    minimize(compute_loss, norm.parameters());
    random_search(compute_loss, norm.parameters(), {.tries = 3});
    check_elements(concat({norm.running_mean, norm.running_var}), {10, 20, 4, 9}, 0);
    check_elements(concat({norm.running_var.grad(), grad(compute_loss(), {norm.running_var})[0]}), {0, 0, 0, 0}, 0);
  }
}

TEST_CASE("checkpoints of version 0.2.0 with every layer load whole and resume") {
  // Version 0.2.0 printed these sums of the model's predictions when it saved the files.
  for (const auto& [name, prediction_sum] : {std::pair{"sgd", 2.8343932246077039}, {"adam", 4.871873918386056}}) {
    for (const char* extension : {".json", ".safetensors"}) {
      const std::string prefix = std::string(FIXTURES "/0.2/") + name;
      INFO(prefix, std::string(extension));
      fixtures::TrainingRun resumed(name), expected(name);
      load(prefix + "-early" + extension, resumed.model, resumed.optimizer, resumed.standardizer, resumed.columns);
      check_elements(sum(resumed.model(resumed.standardizer(resumed.x))), {prediction_sum}, 1e-12);
      CHECK(resumed.optimizer.steps() == 4);

      const std::map<std::string, Value> stored = read_tensors(prefix + "-early.safetensors");
      for (const Parameter& p : resumed.model.parameters()) CHECK(have_same_bits(p, stored.at(p.name())));
      for (const Parameter& p : resumed.optimizer.state()) CHECK(have_same_bits(p, stored.at("optimizer/" + p.name())));

      resumed.train_two_epochs();
      load(prefix + "-late.json", expected.model, expected.optimizer, expected.standardizer);
      const std::vector<Parameter> expected_parameters = expected.model.parameters();
      for (std::size_t i = 0; const Parameter& p : resumed.model.parameters()) {
        INFO(p.name());
        const Parameter& late = expected_parameters[i++];
        if (p.is_buffer() && resumed.has_penalty) continue;  // Version 0.2.0 wrongly trained it.
        check_elements(p, late.to_vector(), 1e-10, 1);
      }
    }
  }
}

TEST_CASE("a model with buffers trains on the result of a compiled function") {
  const BatchNorm norm(1);
  const Value x = compile([](const Value& v) { return 2 * v; })(array({1, 3}, {2, 1}));
  const auto compute_loss = [&] { return sum(norm(x, Random())); };
  check_elements(concat(grad(compute_loss(), norm.parameters())), {0, 2, 0, 0});
  Sgd(norm.parameters(), {.rate = 0.5}).step(compute_loss());
  check_elements(norm.bias, {-1});
}
