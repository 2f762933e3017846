#include <backflow/backflow.hpp>
#include <iostream>
namespace bf = backflow;

int main() {
  const bf::Table houses = bf::read_csv("examples/housing/data/boston_house_prices.csv");
  const bf::Value x = houses["RM"], y = houses["MEDV"];
  const bf::Parameter k(0.0, "k"), b(0.0, "b");

  const bf::Value loss = mean(square(k * x + b - y));  // computed at once, and remembered as a graph
  loss.backward();
  std::cout << "loss " << loss << ", slopes " << k.grad() << " and " << b.grad() << '\n';
  bf::dump(loss, "graph.html");  // every node, with its value and its gradient

  const bf::Sgd sgd({k, b}, {.rate = 0.01});
  const auto step = bf::compile([&] { sgd.step(mean(square(k * x + b - y))); });  // recorded once, and fused
  for (int i = 0; i < 2000; ++i) step();
  std::cout << "price = " << k << " * rooms + " << b << '\n';
}
