// Tensors that are large enough for the compiler to split them into chunks of rows.
#include "../helpers.hpp"

TEST_CASE("the gradient of a lower-rank operand sums over every axis that it was broadcast along") {
  const Value images = ones({8, 32, 28, 28});
  for (const Shape& shape : std::vector<Shape>{{32, 1, 1}, {32, 28, 1}, {32, 1, 28}, {28, 1}, {1, 32, 1, 1}, {28}}) {
    const Parameter bias(zeros(shape));
    const auto compute_loss = [&] { return sum(square(images + bias)); };
    const Index uses_per_element = images.size() / bias.size();
    const Elements expected(bias.size(), 2.0 * static_cast<double>(uses_per_element));
    compute_loss().backward();
    check_elements(bias.grad(), expected, 0);
    for (const bool fast_math : {false, true}) {
      check_elements(compile([&] { return grad(compute_loss(), {bias})[0]; }, {fast_math})(), expected, 0);
    }
    const Sgd sgd({bias}, {.rate = 0});
    compile([&] { sgd.step(compute_loss()); })();
    check_elements(bias.grad(), expected, 0);
  }
}

TEST_CASE("minimize finds a per-channel bias over a batch of images") {
  const Parameter bias(zeros({32, 1, 1}));
  const Value images = ones({8, 32, 28, 28}) * reshape(arange(32), {32, 1, 1});
  minimize([&] { return mean(square(images - bias)); }, {bias});
  check_elements(bias, arange(32).to_vector(), 1e-9, 1);
}
