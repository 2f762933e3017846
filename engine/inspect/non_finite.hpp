// Locates the origin of a NaN or an infinity.
#pragma once

#include <iosfwd>
#include <optional>

#include "../node.hpp"

namespace backflow {

struct NonFinite {
  Value node;                // The first non-finite node: its inputs are finite, or it is a leaf.
  Index element;             // The index in row-major order.
  std::string message;       // It names the node, its op and its inputs.
  bool in_gradient = false;  // The node's value is finite, but not the gradient that it propagates.
};
std::ostream& operator<<(std::ostream& out, const NonFinite& found);

/// Follows a NaN or an infinity in `value`, or else in its gradients, back to its origin. One that reaches
/// neither, as in a branch that `where` did not take, is not reported.
std::optional<NonFinite> first_non_finite(const Value& value);

/// The index of the first element that is NaN or infinite, or -1.
Index find_non_finite_index(const Value& value);

/// Throws NotFinite, the error of a step. While `compile` traces, it defers the check to each call.
void require_finite(const std::vector<Value>& values);

}  // namespace backflow
