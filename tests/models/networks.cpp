#include <set>

#include "../helpers.hpp"

namespace {

struct Nested {
  struct Block {
    std::vector<Parameter> parameters() const { return parameters_of(first, second, norm); }
    Linear first, second;
    BatchNorm norm{2};
  };
  Value operator()(const Value& x) const { return blocks[1].norm(blocks[0].first(x)) * gain; }
  std::vector<Parameter> parameters() const { return parameters_of(blocks, gain, tied); }

  Random rng{1};
  std::vector<Block> blocks{{{2, 2, rng}, {2, 2, rng}}, {{2, 2, rng}, {2, 2, rng}}};
  Parameter gain{1.0, "gain"}, tied = gain;
};

}  // namespace

TEST_CASE("a nested model's parameters have distinct names, and its clone shares none") {
  const Nested model;
  std::set<std::string> names;
  for (const Parameter& p : model.parameters()) names.insert(p.name());
  CHECK((names.size() == 17 && model.parameters().size() == 17));
  CHECK((names.contains("gain") && names.contains("1.0.linear.weight")));

  const Nested copy = clone(model);
  const Value x = ones({3, 2}), before = model(x);
  CHECK(have_same_bits(copy(x), before));
  for (const Parameter& p : copy.parameters()) p.assign(7);
  CHECK(have_same_bits(model(x), before));
  CHECK(copy.tied.item() == 7);

  struct Pointing {
    std::vector<Parameter> parameters() const { return layer->parameters(); }
    std::shared_ptr<Linear> layer = std::make_shared<Linear>(1, 1, Random());
  };
  check_error([] { clone(Pointing()); }, {"by value"});
}

TEST_CASE("BatchNorm keeps running statistics, saves them, and uses them without a Random") {
  const BatchNorm norm(1), loaded(1);
  const Adam adam(norm.parameters(), {.rate = 0, .weight_decay = 0.5});
  compile([&](const Value& x) { adam.step(sum(square(norm(x, Random())))); })(array({8, 12}, {2, 1}));
  check_elements(concat({norm.running_mean, norm.running_var}), {1, 0.9 + 0.8});
  const TemporaryFile file("norm.safetensors");
  save(file.path, norm);
  load(file.path, loaded);
  check_elements(loaded(array({3}, {1, 1})), {2 / std::sqrt(1.7 + 1e-5)});
}

TEST_CASE("layers are their ops, on any rank") {
  const Random rng(1);
  const Linear linear(3, 2, rng);
  const Embedding embedding(5, 3, rng);
  const LayerNorm norm(3);
  const Conv2d conv(1, 2, 1, rng, {.stride = 2});
  linear.bias.assign(array({1, 2}));
  norm.bias.assign(1);
  conv.bias.assign(array({1, 2}));
  const Value x = embedding(array({4, 0, 4, 1}, {2, 2}));
  check_elements(x[1, 0], embedding.weight[4].to_vector());
  check_elements(linear(x)[1], linear(x[1]).to_vector());
  check_elements(mean(norm(x), -1), Elements(4, 1));
  check_elements(conv(ones({1, 1, 2, 2})), (reshape(conv.weight, {2}) + conv.bias).to_vector());
}

TEST_CASE("predict gives what the model gives, with no graph") {
  const Mlp net({2, 5, 3});
  const Value x = Random().normal({700, 2}), y = predict(net, x);
  check_elements(y, net(x).to_vector(), 1e-13, 1);
  CHECK(y.inputs().empty());
  CHECK(predict(net, zeros({0, 2})).shape() == Shape{0, 3});
}

TEST_CASE("Adam's state does not stick at denormals") {
  const Parameter w(ones({40}, Dtype::f32));
  const Adam adam({w}, {.beta1 = 0.9, .beta2 = 0.9});
  adam.step(sum(w));
  const auto idle = compile([&] { adam.step(sum(0 * w)); });
  for (int i = 0; i < 1200; ++i) idle();
  check_elements(concat({adam.state()[2], adam.state()[3]}), Elements(80, 0));
}
