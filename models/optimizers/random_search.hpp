#pragma once

#include <functional>

#include "../../engine/parameter.hpp"

namespace backflow {

struct RandomSearchOptions {
  Index tries = 500;
  double low = -100, high = 100;
  bool whole_numbers = false;
  std::uint64_t seed = 0;
  /// Called while the parameters hold a guess that beats all before it; attempts count from 0.
  std::function<void(Index attempt, double loss)> on_improvement{};
};

struct RandomSearch {
  double loss;
  std::vector<double> history;  // It holds the least loss so far, after each try.
};

/// Guesses every element of the parameters afresh in each try, and leaves them at the best guess.
RandomSearch random_search(const std::function<Value()>& loss, const std::vector<Parameter>& parameters,
                           const RandomSearchOptions& options = {});

}  // namespace backflow
