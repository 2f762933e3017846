// Five models that are unlike the yardstick's: the loss and all gradients, compiled. peers/jax_models.py has the same.
#include <backflow/backflow.hpp>
#include <iostream>

#include "peers/common.hpp"

using namespace backflow;
using Values = std::vector<Value>;

namespace {

/// From -0.5 to 0.5.
Value noise(int stream, const Shape& shape) {
  return array(yardstick::table(count_elements(shape, "bench"), [&](auto n) { return yardstick::u(stream, n) - 0.5; }),
               shape);
}

Value whole_numbers(int stream, Index count, int below) {
  return array(yardstick::table(count, [&](auto n) { return std::floor(below * yardstick::u(stream, n)); }));
}

}  // namespace

int main(int argc, char** argv) {
  set_threads(1);
  const yardstick::Selection wanted(argc, argv);
  const auto run = [&](const char* name, const std::vector<Shape>& shapes,
                       const std::function<Value(const Values&)>& model) {
    if (!wanted(name)) return;
    std::vector<Parameter> p;
    p.reserve(shapes.size());
    for (int stream = 20; const Shape& shape : shapes) p.emplace_back(noise(stream++, shape));
    const auto call = compile([&] {
      Value loss = model({p.begin(), p.end()});
      loss.backward();
      return loss;
    });
    const yardstick::Stopwatch watch;
    const double loss = call().item(), setup_us = watch.us();
    if (std::getenv("BACKFLOW_LISTING")) std::cerr << call.listing();
    double squares = 0;
    for (const Parameter& one : p) squares += sum(square(one.grad())).item();
    yardstick::report(name, "backflow", yardstick::time_us([&] { call(); }), setup_us, loss, std::sqrt(squares));
  };

  const Value x = noise(1, {5000, 20}), labels = whole_numbers(2, 5000, 7);
  run("softmax", {{20, 7}, {7}}, [&](const Values& p) { return cross_entropy(matmul(x, p[0]) + p[1], labels); });

  const Value users = whole_numbers(3, 20000, 900), items = whole_numbers(4, 20000, 1700), ratings = noise(5, {20000});
  run("ratings", {{900, 12}, {1700, 12}},
      [&](const Values& p) { return mse(sum(take(p[0], users) * take(p[1], items), 1), ratings); });

  const Value sequence = noise(6, {30, 16, 8});
  run("recurrent", {{8, 24}, {24, 24}, {24}}, [&](const Values& p) {
    Value h = zeros({16, 24});
    for (Index t = 0; t < 30; ++t) h = tanh(matmul(sequence[t], p[0]) + matmul(h, p[1]) + p[2]);
    return mean(square(h));
  });

  const Value points = noise(7, {10000, 1});
  run("mixture", {{1, 5}, {1, 5}, {1, 5}}, [&](const Values& p) {
    return -mean(logsumexp(log_softmax(p[0], 1) - p[2] - 0.5 * square((points - p[1]) * exp(-p[2])), 1));
  });

  const Value tokens = noise(8, {96, 48});
  run("attention", {{48, 48}, {48, 48}, {48, 48}}, [&](const Values& p) {
    const Value weights = softmax(matmul(matmul(tokens, p[0]), transpose(matmul(tokens, p[1]))) / 7, 1);
    const Value h = tokens + matmul(weights, matmul(tokens, p[2]));
    return mean(tokens * (h - mean(h, 1, true)) / sqrt(variance(h, 1, true) + 1e-5));
  });
}
