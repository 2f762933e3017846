// How often do the 95% intervals of a fit contain the true value? It fits 4,000 simulated data sets for each case, so
// the standard error of each percentage is 0.34, and it fails if one is more than 1 from 95.
#include <backflow/backflow.hpp>
#include <cmath>
#include <cstdio>

using namespace backflow;

namespace {

struct Case {
  const char* name;
  double outlier_fraction = 0;  // An outlier has 10 times the standard deviation.
  FitOptions options{};
};

}  // namespace

int main() {
  constexpr int trial_count = 4000;
  constexpr double sigma = 0.1;
  const Value x = linspace(0, 4, 250);
  const Random rng(1);
  const Parameter height(0.0), rate(0.0), noise(1.0);
  bool all_pass = true;
  for (const auto& [name, outlier_fraction, options] :
       {Case{"plain"}, Case{"likelihood", 0, {.bounds = {{noise, 1e-2, 100}}, .likelihood = true}},
        Case{"robust", 0.05, {.huber = 1.5}}, Case{"known errors", 0, {.known_errors = true}},
        Case{"robust, known errors, 30% outliers", 0.3, {.known_errors = true, .huber = 1.5}}}) {
    int covered_count = 0;
    for (int trial = 0; trial < trial_count; ++trial) {
      const Value deviations =
          outlier_fraction > 0 ? where(rng.uniform({250}) < outlier_fraction, 10 * sigma, sigma) : sigma;
      const Value y = 3 * exp(-0.7 * x) + deviations * rng.normal({250});
      height.assign(2), rate.assign(1), noise.assign(3);
      const auto residuals = [&] { return (height * exp(-rate * x) - y) / sigma; };
      const auto negative_log_likelihood = [&] { return sum(0.5 * square(residuals() / noise) + log(noise)); };
      const Fit fit = options.likelihood ? minimize(negative_log_likelihood, {height, rate, noise}, options)
                                         : least_squares(residuals, {height, rate}, options);
      const Value area = height / rate;
      covered_count += std::abs(area.item() - 3 / 0.7) < 1.96 * fit.error_of(area);
    }
    const double percentage = 100.0 * covered_count / trial_count;
    std::printf("%s: %.1f%%\n", name, percentage);
    all_pass &= std::abs(percentage - 95) <= 1;
  }
  return all_pass ? 0 : 1;
}
