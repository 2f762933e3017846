// Gradient descent with no optimizer: step against the slope, and again.
#include <backflow/backflow.hpp>
#include <iostream>
namespace bf = backflow;

int main() {
  const bf::Value x = bf::array({1, 2, 3, 4}), y = bf::array({3, 5, 7, 9});
  const bf::Parameter k(0.0, "k"), b(0.0, "b");
  const double rate = 0.05;

  for (int step = 0; step <= 1000; ++step) {
    const bf::Value loss = mse(k * x + b, y);
    loss.backward();
    if (step % 250 == 0) std::cout << "step " << step << ": loss " << loss << '\n';
    k -= rate * k.grad();
    b -= rate * b.grad();
  }
  std::cout << "y = " << k << " x + " << b << '\n';
}
