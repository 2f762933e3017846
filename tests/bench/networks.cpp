// The network workloads of README.md, each an Adam step in f32, and the two from science. peers/networks.py has the
// same.
#include <backflow/backflow.hpp>
#include <iostream>

#include "peers/common.hpp"

using namespace backflow;
using Values = std::vector<Value>;

namespace {

const int thread_count = std::getenv("BACKFLOW_THREADS") ? std::stoi(std::getenv("BACKFLOW_THREADS")) : 1;

/// From -0.5 to 0.5.
Value noise(int stream, const Shape& shape, Dtype dtype = Dtype::f32) {
  const auto element = [&](auto n) { return yardstick::u(stream, n) - 0.5; };
  return stop_gradient(astype(array(yardstick::table(count_elements(shape, "bench"), element), shape), dtype));
}

Value whole_numbers(int stream, const Shape& shape, int below) {
  return stop_gradient(floor(below * (noise(stream, shape, Dtype::f64) + 0.5)));
}

/// Times `call`, which gives the loss and leaves its gradients in the parameters.
void measure(const char* name, const std::vector<Parameter>& parameters, const std::function<Value()>& call) {
  const Values first(parameters.begin(), parameters.end());
  const auto compiled = compile(call);
  const yardstick::Stopwatch watch;
  const double loss = compiled().item(), setup_us = watch.us();
  if (std::getenv("BACKFLOW_LISTING")) std::cerr << compiled.listing();
  double squares = 0;
  for (const Parameter& p : parameters) squares += sum(square(p.grad())).item();
  yardstick::warm_up([&] { compiled(); });
  for (std::size_t i = 0; i < first.size(); ++i) parameters[i].assign(first[i]);
  const double us = yardstick::time_us([&] { compiled(); });
  yardstick::report(name, "backflow", us, setup_us, loss, std::sqrt(squares), thread_count);
}

void measure_steps(const char* name, const std::vector<Parameter>& parameters, const std::function<Value()>& loss) {
  for (int stream = 20; const Parameter& p : parameters) p.assign(0.2 * noise(stream++, p.shape()));
  const Adam adam(parameters);
  measure(name, parameters, [&] {
    Value now = loss();
    adam.step(now);
    return now;
  });
}

void measure_gradients(const char* name, const std::vector<Parameter>& parameters, const std::function<Value()>& loss) {
  measure(name, parameters, [&] {
    Value now = loss();
    now.backward();
    return now;
  });
}

void cnn() {
  const Random rng;
  const Conv2dOptions options{.padding = 1, .activation = Activation::relu, .dtype = Dtype::f32};
  const Conv2d first(1, 16, 3, rng, options), second(16, 32, 3, rng, options);
  const Linear head(32L * 7 * 7, 10, rng, {.dtype = Dtype::f32});
  const Value images = noise(1, {64, 1, 28, 28}), labels = whole_numbers(2, {64}, 10);
  measure_steps("cnn", parameters_of(first, second, head), [&] {
    return cross_entropy(head(reshape(max_pool(second(max_pool(first(images), 2)), 2), {64, -1})), labels);
  });
}

struct Block {
  explicit Block(Random rng) : rng(std::move(rng)) {}
  Value operator()(Value x) const {
    const Value normed = norm1(x);
    const auto in_heads = [&](const Linear& layer) { return transpose(reshape(layer(normed), {8, 64, 4, 16}), 1, 2); };
    const Value attended = attention(in_heads(query), in_heads(key), in_heads(value), {.causal = true});
    x += mix(reshape(transpose(attended, 1, 2), x.shape()));
    return x + down(gelu(up(norm2(x))));
  }
  std::vector<Parameter> parameters() const { return parameters_of(norm1, query, key, value, mix, norm2, up, down); }
  Linear linear(Index inputs, Index outputs) const { return {inputs, outputs, rng, {.dtype = Dtype::f32}}; }

  Random rng;
  LayerNorm norm1{64, {.dtype = Dtype::f32}}, norm2{64, {.dtype = Dtype::f32}};
  Linear query = linear(64, 64), key = linear(64, 64), value = linear(64, 64), mix = linear(64, 64);
  Linear up = linear(64, 256), down = linear(256, 64);
};

void gpt() {
  const Random rng;
  const Embedding characters(65, 64, rng, {.dtype = Dtype::f32}), positions(64, 64, rng, {.dtype = Dtype::f32});
  const Block first(rng), second(rng);
  const LayerNorm norm(64, {.dtype = Dtype::f32});
  const Linear head(64, 65, rng, {.dtype = Dtype::f32});
  const Value tokens = whole_numbers(1, {8, 64}, 65), next = whole_numbers(2, {8, 64}, 65);
  measure_steps("gpt", parameters_of(characters, positions, first, second, norm, head),
                [&] { return cross_entropy(head(norm(second(first(characters(tokens) + positions.weight)))), next); });
}

void lstm() {
  const Lstm layer(32, 64, Random(), {.dtype = Dtype::f32});
  const Value x = noise(1, {16, 50, 32}), y = noise(2, {16, 50, 64});
  measure_steps("lstm", layer.parameters(), [&] { return mse(layer(x), y); });
}

void process() {
  const Value x = 10 * noise(1, {500}, Dtype::f64), y = sin(x) + noise(2, {500}, Dtype::f64);
  const Value squared_distances = square(reshape(x, {-1, 1}) - reshape(x, {1, -1}));
  const Parameter height(1.0), length(1.5), spread(0.3);
  measure_gradients("process", {height, length, spread}, [&] {
    const Value l =
        cholesky(square(height) * exp(-0.5 / square(length) * squared_distances) + square(spread) * eye(500));
    return 0.5 * sum(square(solve_lower(l, y))) + sum(log(diagonal(l)));
  });
}

void ode() {
  const Parameter infection(1.5), recovery(0.4);
  measure_gradients("ode", {infection, recovery},
                    [&] { return yardstick::compute_sir_loss<Value>(infection, recovery); });
}

}  // namespace

int main(int argc, char** argv) {
  set_threads(thread_count);
  const yardstick::Selection wanted(argc, argv);
  if (wanted("cnn")) cnn();
  if (wanted("gpt")) gpt();
  if (wanted("lstm")) lstm();
  if (wanted("process")) process();
  if (wanted("ode")) ode();
}
