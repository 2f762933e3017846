// Elementwise functions. docs/ops.md gives each one's rule at its edge cases. This directory has a file for each
// family:
//   exponential, trigonometric, activations, selection, special   elementwise formulas
//   reductions, min_max, euclidean, softmax, losses               reductions, and ops that are composed from them
//   matmul, transpose, creation, random                           the matrix product, reordering axes, new values
//   jacobian, calculus, custom_op, custom_tensor_op               Jacobians, gradient checks, user-defined ops
//   networks/, matrices/                                          images and sequences; linear algebra
#pragma once

#include "../engine/node.hpp"

namespace backflow {

Value exp(Value x);
Value expm1(Value x);
Value log(Value x);
Value log1p(Value x);
Value sqrt(Value x);
Value pow(Value x, Value y);

Value sin(Value x);
Value cos(Value x);
Value tan(Value x);
Value atan(Value x);

Value tanh(Value x);
Value sigmoid(Value x);
Value softplus(Value x);
Value relu(Value x);

Value asin(Value x);
Value acos(Value x);
Value atan2(Value y, Value x);
Value sinh(Value x);
Value cosh(Value x);
Value hypot(Value x, Value y);
Value log2(Value x);
Value log10(Value x);
Value floor(Value x);
Value erf(Value x);
Value erfc(Value x);
/// The probability that a standard normal variable is below x.
Value normal_cdf(Value x);
/// The logarithm of |Γ(x)|.
Value lgamma(Value x);

/// Comparisons give 0 or 1, and propagate no gradient.
Value operator<(Value a, Value b);
Value operator<=(Value a, Value b);
Value operator>(Value a, Value b);
Value operator>=(Value a, Value b);
Value operator==(Value a, Value b);
Value operator!=(Value a, Value b);
Value is_nan(const Value& x);

/// `if_true` where the condition is not 0, else `if_false`. The other branch gets a gradient of exactly 0.
Value where(Value condition, Value if_true, Value if_false);
Value abs(Value x);
inline Value fabs(Value x) { return abs(std::move(x)); }
Value max(Value a, Value b);
Value min(Value a, Value b);
Value clamp(Value x, Value low, Value high);
/// x, but 0 where it is a denormal number, with which many processors are slow.
Value flush_to_zero(Value x);

}  // namespace backflow
