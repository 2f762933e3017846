#pragma once

#include "builtin_ops.hpp"

namespace backflow {

struct ParameterState;
enum class ParameterField { value, grad };

/// The core's interface to the compiler. While `compile` traces a function, ops on placeholders build nodes without
/// computing them, and effects go to `context.tracer` instead of taking place.
struct Tracer {
  virtual ~Tracer() = default;
  virtual void register_parameter(ParameterState& state) = 0;
  virtual const Value& read(ParameterState& state, ParameterField field) = 0;
  virtual void write(ParameterState& state, ParameterField field, const Value& contents) = 0;
  virtual void invalidate_gradients() = 0;
  /// It is called before y is differentiated with respect to values that are not all parameters.
  virtual void register_gradient_request(const Value& y, std::span<const Value> xs) = 0;
  /// Each call must throw if `value` is not finite.
  virtual void require_finite(const Value& value) = 0;
  /// Each call must compute `value`, even if it is unused.
  virtual void keep_alive(const Value& value) = 0;
};

/// Marks a concrete value as a placeholder, so that ops on it are traced and not computed.
struct DeferOp final : AliasOp {
  NodeFlags get_result_flags(NodeFlags inherited) const override {
    inherited.is_placeholder = true;
    return inherited;
  }
};
inline Value defer(const Value& x) {
  return x->flags.is_placeholder ? x : make_node(singleton<DeferOp>, {&x, 1}, x.shape(), x.dtype());
}
inline bool is_deferred(const Node& node) { return node.op == &singleton<DeferOp>; }

/// A compiled function's argument or result represents a graph that is not available. It is a leaf with a
/// differentiable op, whose `compute_vjp` throws an error that says so.
inline bool is_graph_boundary(const Node& node) { return node.inputs.empty() && node.op->traits.is_differentiable; }

}  // namespace backflow
