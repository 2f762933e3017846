// The rules for dtypes and broadcasting that all elementwise ops share.
#pragma once

#include "arithmetic.hpp"
#include "primitive.hpp"

namespace backflow {

/// Casts the weakly typed operands to the dtype of the others, which it returns.
Dtype unify_dtypes(std::span<Value> operands, std::string_view op);

/// The shape that two broadcast to, by NumPy's rule.
Shape get_broadcast_shape(const Shape& a, const Shape& b, std::string_view op);

/// Calls `compute_input_gradient(i, g, y)` for each required input, and sums the result for a scalar that was
/// broadcast.
InputGradients compute_elementwise_vjp(const Value& y, const Value& g, InputMask required,
                                       Value (*compute_input_gradient)(int i, const Value& g, const Value& y));

/// Each operand that is not a scalar can be tiled.
TilingRule get_elementwise_tiling(const Node& y);

}  // namespace backflow
