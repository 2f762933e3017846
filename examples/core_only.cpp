// Fits y = 2x + 1 with nothing but the core. From the repository's root:
//   g++ -std=c++23 -I. examples/core_only.cpp engine/*.cpp engine/support/*.cpp engine/tensor/*.cpp && ./a.out
#include <cstdio>

#include "engine/operation.hpp"
#include "engine/parameter.hpp"

using namespace backflow;

namespace {

Value add(const Value& a, const Value& b);
Value multiply(const Value& a, const Value& b);

/// y = a + b; dy/da = dy/db = 1.
struct Add : Operation {
  constexpr Add() : Operation("add") {}
  void compute_forward(Tensor& y, std::span<const Value> x) const override { y.set(0, x[0].item() + x[1].item()); }
  InputGradients compute_vjp(const Value& /*y*/, const Value& g, InputMask /*required*/) const override {
    return {g, g};
  }
};

/// y = ab; dy/da = b, dy/db = a.
struct Multiply : Operation {
  constexpr Multiply() : Operation("multiply") {}
  void compute_forward(Tensor& y, std::span<const Value> x) const override { y.set(0, x[0].item() * x[1].item()); }
  InputGradients compute_vjp(const Value& y, const Value& g, InputMask /*required*/) const override {
    return {multiply(g, y.inputs()[1]), multiply(g, y.inputs()[0])};
  }
};

Value add(const Value& a, const Value& b) { return make_node(singleton<Add>, std::array{a, b}, {}, Dtype::f64); }
Value multiply(const Value& a, const Value& b) {
  return make_node(singleton<Multiply>, std::array{a, b}, {}, Dtype::f64);
}

/// The mean squared error of the line kx + b on points of y = 2x + 1.
Value compute_loss(const Parameter& k, const Parameter& b) {
  constexpr std::array xs{0.0, 1.0, 2.0, 3.0};
  Value squared_error_sum = 0;
  for (const double x : xs) {
    const Value residual = add(add(multiply(k, x), b), -(2 * x + 1));
    squared_error_sum = add(squared_error_sum, multiply(residual, residual));
  }
  return multiply(squared_error_sum, 1.0 / xs.size());
}

}  // namespace

int main() {
  const Parameter k(0.0, "k"), b(0.0, "b");
  constexpr double learning_rate = 0.1;
  for (int step = 0; step < 500; ++step) {
    compute_loss(k, b).backward();
    for (const Parameter& p : {k, b}) p.assign(p.item() - learning_rate * p.grad().item());
  }
  std::printf("k = %g, b = %g\n", k.item(), b.item());
}
