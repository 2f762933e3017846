// The derivative that norm, stddev and hypot share.
#pragma once

#include "../engine/node.hpp"

namespace backflow {

/// The gradient of x, given the gradient g of y = √(Σx² / divisor). It is 0 where y is 0, and its own derivative there
/// is exact or NaN.
Value differentiate_euclidean_length(const Value& y, const Value& g, const Value& x, Index divisor);

}  // namespace backflow
