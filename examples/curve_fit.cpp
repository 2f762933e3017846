// A formula and some measurements in, the parameters and their errors out.
#include <backflow/backflow.hpp>
#include <iostream>
namespace bf = backflow;

int main() {
  // Made-up readings of a cup of tea that cools.
  const bf::Value minutes = bf::array({0, 2, 5, 10, 15, 20, 30, 45, 60});
  const bf::Value degrees = bf::array({89.8, 83.5, 74.4, 63.1, 53.2, 46.6, 36.3, 28.4, 24.3});
  const bf::Parameter room(0.0, "room"), excess(1.0, "excess"), rate(0.1, "rate");

  std::cout << bf::least_squares([&] { return room + excess * exp(-rate * minutes) - degrees; }, {room, excess, rate});
}
