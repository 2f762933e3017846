// Ops that rearrange elements, and matmul. reshape, broadcast_to, slice, take and concat are in engine/primitive.
#pragma once

#include "../engine/node.hpp"

namespace backflow {

/// [m, k] by [k, n] is [m, n]. A vector on either side drops that side's axis. Leading axes are batch axes, which
/// broadcast as in NumPy.
Value matmul(const Value& a, const Value& b);

/// Reverses the axes, or puts them in the given order.
Value transpose(const Value& x);
Value transpose(const Value& x, std::vector<Index> axes);
/// Swaps two axes.
Value transpose(const Value& x, Index a, Index b);

/// Joins values of one shape along a new axis.
Value stack(const std::vector<Value>& parts, Index axis = 0);

}  // namespace backflow
