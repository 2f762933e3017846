#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "../helpers.hpp"

TEST_CASE("a version 1 file loads") {
  Standardizer scaler;
  const Mlp net = load_mlp(FIXTURES "/checkpoint-v1.json", scaler, Columns{{"rooms", "age"}});
  CHECK(net(scaler(array({7, 70}))).item() == 25);
  const Adam adam(net.parameters());
  load(FIXTURES "/checkpoint-v1.json", net, adam, scaler);
  CHECK((adam.rate() == 0.25 && adam.steps() == 1));
  check_elements(adam.state()[3], {0.001, 0.004});
}

TEST_CASE("Adam goes on after a break, bit for bit") {
  struct Model {
    std::vector<Parameter> parameters() const { return {w}; }
    Parameter w{1.0, "w"};
  } first, second;
  const Adam unbroken({first.w}, {.rate = 0.1}), resumed({second.w});
  const TemporaryFile file("w.json");
  for (int i = 0; i < 10; ++i) {
    if (i == 5) save(file.path, first, unbroken);
    unbroken.step(square(first.w));
  }
  load(file.path, second, resumed);
  for (int i = 0; i < 5; ++i) resumed.step(square(second.w));
  CHECK(is_close(first.w.item(), 0.0762491556069, 1e-12));
  CHECK(have_same_bits(first.w, second.w));
}

TEST_CASE("a resumed run equals an unbroken one, shuffles and dropout included") {
  const Value x = Random(1).normal({50, 3}, Dtype::f32), y = Random(2).normal({50}, Dtype::f32);
  const MlpOptions options{.dtype = Dtype::f32, .dropout = 0.1};
  const Mlp whole({3, 6, 1}, options), half({3, 6, 1}, options), rest({3, 6, 1}, options);
  train(whole, mse, Adam(whole.parameters()), x, y, {.epochs = 6, .batch_size = 8});
  const Adam before(half.parameters()), after(rest.parameters());
  train(half, mse, before, x, y, {.epochs = 2, .batch_size = 8});
  const TemporaryFile file("net.json");
  save(file.path, half, before);
  load(file.path, rest, after);
  train(rest, mse, after, x, y, {.epochs = 4, .batch_size = 8});
  for (int i = 0; i < 4; ++i) CHECK(have_same_bits(whole.parameters()[i], rest.parameters()[i]));
  CHECK(have_same_bits(load_mlp(file.path)(x), half(x)));
}

TEST_CASE("a file that does not fit says why, and leaves the model untouched") {
  const TemporaryFile file("net.json");
  const Mlp saved({2, 3, 1}), net({2, 3, 1}, {.seed = 1});
  const Value before = net.parameters()[0];
  save(file.path, saved, Sgd(saved.parameters()), Columns{{"a", "b"}});
  check_error([&] { load(file.path, Mlp({2, 4, 1})); }, {"sizes", "[2,3,1]", "[2,4,1]"});
  check_error([&] { load(file.path, Mlp({2, 3, 1}, {.activation = Activation::tanh})); },
              {"activation", "relu", "tanh"});
  check_error([&] { load(file.path, Mlp({2, 3, 1}, {.dtype = Dtype::f32})); }, {"type", "f32"});
  check_error([&] { load(file.path, net, Columns{{"b", "a"}}); }, {"columns"});
  check_error([&] { load(file.path, net, Adam(net.parameters())); }, {"Sgd", "Adam"});
  check_error([&] { load(file.path, net, Standardizer()); }, {"Standardizers"});

  const std::string text = file.read();
  const auto check_text = [&](const std::string& changed, const std::string& part) {
    file.write(changed);
    check_error([&] { load(file.path, net); }, {part, "net.json"});
  };
  const auto replaced = [&](const std::string& old, const std::string& with) {
    return std::string(text).replace(text.rfind(old), old.size(), with);
  };
  check_text(text.substr(0, text.size() / 2), "cut short");
  check_text(replaced("\"version\":1", "\"version\":2"), "newer version 2");
  check_text(replaced("\"values\":[", "\"values\":[1,"), "wrong count");
  check_text(replaced("\"values\":[", "\"values\":[null,"), "damaged");
  check_text("[1]", "not a backflow checkpoint");
  check_text(std::string(100'000, '['), "nested");
  CHECK(have_same_bits(net.parameters()[0], before));
}

TEST_CASE("a save that runs out of room leaves the earlier file whole") {
  const TemporaryFile file("net.json", "earlier");
  rlimit old{};
  getrlimit(RLIMIT_FSIZE, &old);
  const rlimit small{100, old.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  std::string message;
  try {
    save(file.path, Mlp({20, 20}));
  } catch (const Error& error) {
    message = error.what();
  }
  setrlimit(RLIMIT_FSIZE, &old);
  CHECK(message.find("cannot write") != std::string::npos);
  CHECK(file.read() == "earlier");
  CHECK(std::distance(std::filesystem::directory_iterator(file.directory), {}) == 1);
}
