// Inputs and options that a layer must refuse, or handle exactly.
#include "../helpers.hpp"

namespace {

struct NormalizedLinear {
  Value operator()(const Value& x) const { return head(norm(x)); }
  std::vector<Parameter> parameters() const { return parameters_of(norm, head); }
  BatchNorm norm{2};
  Linear head{2, 1, Random()};
};

struct ForgetsRandom : NormalizedLinear {
  using NormalizedLinear::operator();
  Value operator()(const Value& x, Random& rng) const { return head(dropout(norm(x), 0.1, rng)); }
};

struct TrainingModeModel : NormalizedLinear {
  using NormalizedLinear::operator();
  Value operator()(const Value& x, Random& rng) const { return head(norm(x, rng)); }
};

}  // namespace

TEST_CASE("train refuses a BatchNorm that is never called in its training form, unless it is frozen") {
  const Value x = 1000 + Random().normal({9, 2}), y = ones({9});
  const auto check_model = [&](const auto& model) {
    for (const bool compiled : {false, true}) {
      check_error([&] { train(model, mse, Adam(model.parameters()), x, y, {.compiled = compiled}); },
                  {"batch_norm.weight", "operator()(x, rng)", "freeze"});
      CHECK(train(model, mse, Adam(model.head.parameters()), x, y, {.epochs = 2, .compiled = compiled}).loss.size() ==
            2);
    }
  };
  check_model(NormalizedLinear());
  check_model(ForgetsRandom());

  const TrainingModeModel model;
  check_error([&] { train(model, mse, Adam(model.parameters()), x, y, {.batch_size = 1}); }, {"batch_size > 1"});
  train(model, mse, Adam(model.parameters()), x, y, {.epochs = 50, .batch_size = 4});  // The last batch has one row.
  check_elements(model.norm.running_mean, {1000, 1000}, 1e-3);
}

TEST_CASE("normalizing a constant gives exactly 0") {
  for (const Dtype dtype : {Dtype::f32, Dtype::f64}) {
    for (const Index count : {3, 7, 100, 1001}) {
      const Value x = full({count, count}, 101325.3, dtype);
      const BatchNorm norm(count, {.dtype = dtype});
      const auto normalize = [&](const Value& v) { return max_of(abs(layer_norm(v)) + abs(norm(v, Random()))); };
      CHECK(normalize(x).item() == 0);
      CHECK(compile(normalize)(x).item() == 0);
    }
    check_elements(layer_norm(astype(array({2e38, -2e38, 0}), dtype)), {std::sqrt(1.5), -std::sqrt(1.5), 0}, 1e-6);
    const BatchNorm norm(1, {.dtype = dtype});
    const Value x = full({7, 1}, 101325.3, dtype);
    for (int step = 0; step < 400; ++step) norm(x, Random());
    check_elements(norm(x), Elements(7, 0), 0);
  }
}

TEST_CASE("attention refuses an additive mask") {
  const Value q = ones({2, 1});
  const auto attend = [&](const Value& mask) { return attention(q, q, array({3, 5}, {2, 1}), {.mask = mask}); };
  const auto compiled = compile(attend);
  check_elements(compiled(array({1, 0})), {3, 3});
  for (const double hidden : {-inf, -1e9, inf, not_a_number}) {
    check_error([&] { attend(array({0, hidden})); }, {"[attention]", "mask == 0"});
    check_error([&] { compiled(array({0, hidden})); }, {"[attention]", "mask == 0"});
  }
}

TEST_CASE("a network refuses its columns in another order, also after saving and cloning") {
  const Value x = get_housing_table().matrix({"RM", "LSTAT"}), swapped = get_housing_table().matrix({"LSTAT", "RM"}),
              y = get_housing_table()["MEDV"];
  const Mlp trained({2, 4, 1}), stepped({2, 4, 1});
  train(trained, mse, Adam(trained.parameters()), x, y, {.epochs = 1});
  const Adam adam(stepped.parameters());
  const auto step = compile([&](const Value& rows) { adam.step(mean(square(stepped(rows)))); });
  step(x);
  check_error([&] { step(swapped); }, {"fitted on the columns"});
  const TemporaryFile file("net.json");
  save(file.path, trained);
  for (const Mlp& net : {trained, stepped, clone(trained), load_mlp(file.path)}) {
    check_error([&] { net(swapped); }, {R"(["RM", "LSTAT"], but got ["LSTAT", "RM"])"});
    check_error([&] { predict(net, swapped / 10); }, {"fitted on the columns"});
    CHECK(have_same_bits(net(x), net(array(x.to_vector(), x.shape()))));
  }

  const Mlp other_order({2, 4, 1});
  other_order(swapped);
  load(file.path, other_order);
  CHECK(have_same_bits(other_order(x), trained(x)));

  save(file.path, Mlp({2, 4, 1}), Columns{{"RM", "LSTAT"}});
  check_error([&] { load_mlp(file.path)(swapped); }, {"fitted on the columns"});
  const Mlp after_dropout({2, 4, 1}), other_columns({2, 4, 1});
  after_dropout(dropout(x, 0.5, Random()));
  check_error([&] { after_dropout(swapped); }, {"fitted on the columns"});
  other_columns(get_housing_table().matrix({"AGE", "TAX"}));
  save(file.path, other_columns);
  check_error([&] { load(file.path, trained); }, {"the input columns", "AGE"});

  const Mlp old = load_mlp(FIXTURES "/checkpoint-v1.json", Standardizer());
  check_error([&] { old(parse_csv("rooms,age\n7,70\n").matrix({"age", "rooms"})); }, {"fitted on the columns"});
}

TEST_CASE("sizes and states that do not fit a layer are errors") {
  const Random rng;
  const Lstm lstm(2, 2, rng);
  Lstm::State state;
  lstm(ones({3, 4, 2}), state);
  check_error([&] { lstm(ones({1, 4, 2}), state); }, {"state.hidden", "[3, 2]", "[1, 2]"});
  state.hidden = {};
  check_error([&] { lstm(ones({1, 4, 2}), state); }, {"state.cell"});
  state = {zeros({2}), zeros({1, 2})};
  CHECK(have_same_bits(lstm(ones({3, 4, 2}), state), lstm(ones({3, 4, 2}))));

  check_error([] { BatchNorm(0); }, {"at least 1"});
  check_error([] { LayerNorm(0); }, {"at least 1"});
  check_error([&] { Embedding(3, 0, rng); }, {"at least 1"});
  constexpr Index huge = std::numeric_limits<Index>::max();
  check_error([&] { Lstm(1, huge, rng); }, {"more elements"});
  check_error([&] { Conv2d(1, 1, huge, rng); }, {"more elements"});
  const Value image = array({1, 2, 3, 4}, {1, 1, 2, 2}), weight = ones({1, 1, 1, 1});
  for (const Index padding : {huge, huge / 2, Index{1} << 24}) {
    CHECK_THROWS_AS(conv2d(image, weight, {.stride = huge, .padding = padding}), Error);
  }
  check_elements(conv2d(image, weight, {.stride = huge}), {1});
}

TEST_CASE("a layer's checks also apply to a weight that replaced its own") {
  const TemporaryFile file("layer.json");
  Linear linear(2, 1, Random());
  linear.weight = Parameter(ones({2, 1}), "linear.weight");
  linear(get_housing_table().matrix({"RM", "LSTAT"}));
  check_error([&] { linear(get_housing_table().matrix({"LSTAT", "RM"})); }, {"same order"});

  Conv2d strided(1, 1, 2, Random(), {.stride = 2});
  strided.weight = Parameter(ones({1, 1, 2, 2}), strided.weight.name());
  save(file.path, strided);
  check_error([&] { load(file.path, Conv2d(1, 1, 2, Random())); }, {"stride=2"});

  const Linear with_relu(2, 1, Random(1), {.activation = Activation::relu}), untied(2, 1, Random(2));
  linear.weight = with_relu.weight;
  save(file.path, linear);
  load(file.path, untied);
  CHECK(have_same_bits(untied.weight, with_relu.weight));
}
