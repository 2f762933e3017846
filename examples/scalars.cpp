// One neuron, a number at a time, with the gradient of every node on the way.
#include <backflow/backflow.hpp>
#include <iostream>
namespace bf = backflow;

int main() {
  const bf::Parameter w1(0.5, "w1"), w2(-1.0, "w2"), bias(0.25, "bias");
  const bf::Value x1 = 3.0, x2 = 1.0;

  const bf::Value signal = (w1 * x1 + w2 * x2 + bias).named("signal");
  const bf::Value error = tanh(signal) - 1;
  const bf::Value loss = (error * error).named("loss");  // `error` is used twice, so it gets two gradients

  std::cout << summary(loss);
  std::cout << "dloss/dsignal = " << grad(loss, {signal})[0] << '\n';
}
