// A Gaussian process. Its three hyperparameters maximize the likelihood of the data.
#include <backflow/backflow.hpp>
#include <iostream>
namespace bf = backflow;

int main() {
  const bf::Random rng(0);
  const bf::Value x = 10 * rng.uniform({100});
  const bf::Value y = sin(x) + 0.1 * rng.normal({100});
  const bf::Parameter height(1.0, "height"), length(1.0, "length"), noise(0.5, "noise");

  const auto kernel = [&](const bf::Value& a, const bf::Value& b) {
    const bf::Value distance = reshape(a, {-1, 1}) - reshape(b, {1, -1});
    return square(height) * exp(-0.5 * square(distance / length));
  };
  const auto factor = [&] { return cholesky(kernel(x, x) + square(noise) * bf::eye(x.size())); };
  const auto negative_log_likelihood = [&] {
    const bf::Value l = factor();
    return 0.5 * sum(square(solve_lower(l, y))) + sum(log(diagonal(l)));
  };
  std::cout << bf::minimize(
      negative_log_likelihood, {height, length, noise},
      {.bounds = {{height, 0.01, 100}, {length, 0.01, 100}, {noise, 0.001, 100}}, .likelihood = true});

  // Beyond the data, at 10, the prediction grows unsure.
  const bf::Value at = bf::linspace(2, 14, 5), l = factor();
  const bf::Value weights = solve_lower(l, kernel(x, at));
  std::cout << std::format("at         {:6.2f}\n", at);
  std::cout << std::format("truth      {:6.2f}\n", sin(at));
  std::cout << std::format("prediction {:6.2f}\n", matmul(solve_lower(l, y), weights));
  std::cout << std::format("error      {:6.2f}\n", sqrt(square(height) - sum(square(weights), 0)));
}
