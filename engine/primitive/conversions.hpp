// The public ops return a new node even if they change nothing, since a caller may request the gradient at it.
// These variants, for intermediate results that no caller sees, return x itself in that case.
#pragma once

#include "../node.hpp"

namespace backflow {

Value reshape_if_needed(const Value& x, const Shape& shape);
Value broadcast_if_needed(const Value& x, const Shape& shape);
Value cast_if_needed(const Value& x, Dtype dtype);

bool is_cast(const Node& y);

}  // namespace backflow
