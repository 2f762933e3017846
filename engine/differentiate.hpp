// The only entry point to the backward pass. backward(), grad, an optimizer's step and the dumps share it.
#pragma once

#include "builtin_ops.hpp"
#include "support/pointer_index_map.hpp"

namespace backflow {

/// The nodes whose gradients `caller` requests.
struct GradientRequest {
  bool has_only_parameters() const { return has_parameters && !has_other_values; }

  std::string_view caller;
  /// The keys are the nodes. If it is null, they are the current values of all parameters.
  const PointerIndexMap<Node>* nodes = nullptr;
  /// Whether an ancestor of a compiled function's argument or result could be among them, which is an error.
  bool has_parameters = true, has_other_values = false;
  /// If true, the pass does not continue from a requested node to its inputs.
  bool stops_at_nodes = false;
};

/// The gradient of one node. That of an f64 scalar is a plain double, unless its graph is needed.
struct NodeGradient {
  Value take_value() { return value.is_null() ? make_gradient_leaf(scalar, Dtype::f64) : std::move(value); }

  const Node* node;
  double scalar;  // It applies if `value` is null.
  Value value;
};

/// dy/dx for each requested node x that the scalar y depends on.
ScratchVector<NodeGradient> differentiate(const Value& y, const GradientRequest& request);

}  // namespace backflow
