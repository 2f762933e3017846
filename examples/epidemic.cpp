// Fits the SIR model of an epidemic. The gradient goes back through every step of the solver.
#include <backflow/backflow.hpp>
#include <iostream>
namespace bf = backflow;

namespace {

/// One step of the classic Runge-Kutta method.
bf::Value rk4(const auto& slope, const bf::Value& y, double h) {
  const bf::Value k1 = slope(y);
  const bf::Value k2 = slope(y + h / 2 * k1);
  const bf::Value k3 = slope(y + h / 2 * k2);
  const bf::Value k4 = slope(y + h * k3);
  return y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4);
}

}  // namespace

int main() {
  // Boys in bed with influenza, day by day, at a boarding school of 763 (British Medical Journal, 4 March 1978).
  const bf::Value in_bed = bf::array({3, 8, 26, 76, 225, 298, 258, 233, 189, 128, 68, 29, 14, 4});
  constexpr double boys = 763;
  const bf::Parameter infection(1.0, "infection"), recovery(0.5, "recovery"), first(1.0, "ill at first");

  const auto slope = [&](const bf::Value& state) {
    const bf::Value susceptible = state[0], ill = state[1];
    const bf::Value new_cases = infection * susceptible * ill / boys;
    return bf::stack({-new_cases, new_cases - recovery * ill});
  };
  const auto residuals = [&] {
    bf::Value state = bf::stack({boys - first, first});
    std::vector<bf::Value> ill;
    for (bf::Index day = 0; day < in_bed.size(); ++day) {
      for (int i = 0; i < 4; ++i) state = rk4(slope, state, 0.25);
      ill.push_back(state[1]);
    }
    return bf::stack(ill) - in_bed;
  };
  const bf::Fit fit = bf::least_squares(residuals, {infection, recovery, first},
                                        {.bounds = {{infection, 0, 5}, {recovery, 0, 1}, {first, 1, boys}}});
  std::cout << fit;

  // With 12 degrees of freedom, 95% of Student's t lies within 2.18.
  const bf::Value r0 = infection / recovery;
  std::cout << std::format("Each case infects {:.2f} ± {:.2f} others (95% interval).\n", r0, 2.18 * fit.error_of(r0));
}
