// What models ask of their data.
#pragma once

#include <cmath>

#include "table.hpp"

namespace backflow {

/// Whether all numbers from `low` to `high` may be one number, rounded in different ways. It takes doubles or Values.
template <class T>
auto differ_by_rounding(const T& low, const T& high, Dtype dtype) {
  using std::abs;
  return high - low <= 2 * get_epsilon(dtype) * abs(low) + 2 * get_epsilon(dtype) * abs(high);
}

/// Throws if x comes from other columns of a table than those that a model was `fitted` on.
void require_same_columns(const std::vector<std::string>& fitted, const Value& x, std::string_view op);

/// What a model with one output learnt from: x is [rows] for one feature, or [rows, features].
struct Features {
  Features() = default;
  Features(std::string_view op, const Value& x, const Value& y);

  /// Checks x, and gives the shape of its predictions: [] for one example, and [rows] for many.
  Shape predictions_for(std::string_view op, const Value& x) const;

  Index count = 0;
  std::vector<std::string> names;
};

}  // namespace backflow
