#include <random>

#include "../helpers.hpp"

namespace {

Value features() {
  return get_housing_table().matrix(
      {"CRIM", "ZN", "INDUS", "CHAS", "NOX", "RM", "AGE", "DIS", "RAD", "TAX", "PTRATIO", "LSTAT"});
}

struct Constant {
  Value operator()(const Value& x) const { return c + 0 * x; }
  std::vector<Parameter> parameters() const { return {c}; }
  Parameter c{0.0, "c"};
};

}  // namespace

TEST_CASE("layers have readable names, and weights that suit their activation") {
  const Mlp net({400, 400, 400, 1}, {.dtype = Dtype::f32});
  CHECK(net.parameters()[0].name() == "layer1.weight");
  CHECK(net.parameters()[5].name() == "layer3.bias");
  CHECK_FALSE(have_same_bits(net.parameters()[0], net.parameters()[2]));
  CHECK(is_close(variance(net.parameters()[0]).item(), 2.0 / 400, 0.02));
  CHECK(
      is_close(variance(Linear(300, 500, Random(), {.activation = Activation::tanh}).weight).item(), 2.0 / 800, 0.02));
  check_error([&] { net(zeros({2, 3}, Dtype::f32)); }, {"layer1", "[2, 3]", "400"});
}

TEST_CASE("Standardizer, split and the scores") {
  const Value x = array({1, 0.1, 3, 0.1, 5, 0.1}, {3, 2});
  const Standardizer scaler(x);
  check_elements(scaler(x), {-std::sqrt(1.5), 0, 0, 0, std::sqrt(1.5), 0});
  check_elements(scaler.inverse(scaler(x)), x.to_vector());
  check_error([&] { scaler(zeros({3, 5})); }, {"[2]", "[3, 5]"});

  const Value rows = Random().permutation(10);
  const Split parts = split(rows, rows * 2, 0.3, 1);
  CHECK(parts.test_x.size() == 3);
  CHECK(sum(pow(2, concat({parts.train_x, parts.test_x}))).item() == 1023);
  CHECK(have_same_bits(parts.train_x * 2, parts.train_y));
  CHECK(have_same_bits(parts.test_x, split(rows, rows, 0.3, 1).test_x));

  CHECK(is_close(rmse(array({1, 2, 5}, {3, 1}), array({1, 2, 3})), std::sqrt(4.0 / 3)));
  CHECK(is_close(r_squared(array({1, 2, 4}), array({1, 2, 3})), 0.5));
  CHECK(accuracy(array({1, 2, 4, 3}, {2, 2}), array({1, 1})) == 0.5);
  CHECK(accuracy(array({-1, 2, 3, 4}), array({0, 1, 1, 0})) == 0.75);
}

TEST_CASE("an epoch uses each row once, the short last batch too") {
  const Constant model;
  const Value y = array({1, 2, 4, 8, 16, 32, 64});
  const Sgd still(model.parameters(), {.rate = 0});
  check_elements(array(train(model, mae, still, y, y, {.epochs = 3, .batch_size = 3}).loss), Elements(3, 127.0 / 7));
  CHECK(still.steps() == 9);
}

TEST_CASE("training gives the same eagerly and compiled, with dropout and a schedule") {
  const Value x = Standardizer(features())(features());
  std::vector<Elements> losses;
  for (const bool compiled : {false, true}) {
    const Mlp net({12, 8, 1}, {.activation = Activation::tanh, .dropout = 0.2});
    const Adam adam(net.parameters(), {.rate = 0.05});
    const auto halve = [&](Index, const History&) { adam.set_rate(adam.rate() / 2); };
    losses.push_back(
        train(net, huber, adam, x, get_housing_table()["MEDV"], {.epochs = 3, .on_epoch = halve, .compiled = compiled})
            .loss);
    CHECK(adam.rate() == 0.05 / 8);
  }
  check_elements(array(losses[1]), losses[0], 1e-10);
  CHECK(losses[0][2] < losses[0][0]);
}

TEST_CASE("the model gets a Random for training, and none for validation") {
  struct Noisy : Constant {
    using Constant::operator();
    Value operator()(const Value& x, Random& /*rng*/) const { return (*this)(x) + 5; }
  } model;
  const Value y = zeros({4});
  const History history =
      train(model, mae, Sgd({model.c}, {.rate = 0}), y, y, {.epochs = 1, .validation_x = y, .validation_y = y});
  CHECK(history.loss == Elements{5});
  CHECK(history.validation_loss == Elements{0});

  struct Frozen : Constant {
    Value operator()(const Value& x) { return x * c * (engine() % 1000); }
    std::mt19937 engine{1};
  } frozen;
  check_error([&] { train(frozen, mse, Sgd({frozen.c}), y, y); }, {"Random"});
}

TEST_CASE("early stopping restores the best weights") {
  const Constant model;  // it climbs by 1 an epoch towards 100, and validation wants 3
  const History history = train(model, mae, Sgd({model.c}, {.rate = 1}), zeros({1}), array({100}),
                                {.validation_x = zeros({1}), .validation_y = array({3}), .patience = 2});
  CHECK(history.validation_loss == Elements{2, 1, 0, 1, 2});
  CHECK((history.stopped_early && history.best_epoch == 2));
  CHECK(model.c.item() == 3);
}

TEST_CASE("bad data is an error, with the model as it was") {
  const Mlp net({2, 4, 3});
  const Adam adam(net.parameters());
  const Value before = net.parameters()[0], x = Random().normal({200, 2}), labels = concat({zeros({199}), array({3})});
  check_error([&] { train(net, cross_entropy, adam, x, labels, {.batch_size = 2}); }, {"label 3", "size 3"});
  check_error([&] { train(net, cross_entropy, adam, log(x), labels); }, {"NaN", "row"});
  check_error([&] { train(net, cross_entropy, adam, x, zeros({7})); }, {"200 rows", "7"});
  check_error([&] { train(net, cross_entropy, adam, zeros({0, 2}), zeros({0})); }, {"no rows"});
  CHECK(have_same_bits(net.parameters()[0], before));
  CHECK(adam.steps() == 0);
}

TEST_CASE("the network beats linear regression on held-out houses, over 5 seeds") {
  double network_error = 0, linear_error = 0;
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    const Split data = split(features(), get_housing_table()["MEDV"], 0.2, seed);
    const Standardizer scaler(data.train_x);
    const Mlp net({12, 10, 1}, {.activation = Activation::sigmoid, .seed = seed});
    train(net, mse, Sgd(net.parameters()), scaler(data.train_x), data.train_y,
          {.epochs = 300, .batch_size = 16, .seed = seed});
    network_error += rmse(net(scaler(data.test_x)), data.test_y);
    linear_error += rmse(LinearRegression().fit(data.train_x, data.train_y).predict(data.test_x), data.test_y);
  }
  CHECK(network_error < 0.9 * linear_error);
}
