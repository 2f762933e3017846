#pragma once

#include <any>
#include <atomic>

#include "tracer.hpp"

namespace backflow {

/// Counts the backward() calls of one thread. A grad() is stale once the count of the thread that wrote it has changed.
struct BackwardCounter : RefCounted {
  static BackwardCounter& get_for_this_thread();
  Index get_count() const { return pass_count.load(std::memory_order_relaxed); }
  void increment() { pass_count.store(get_count() + 1, std::memory_order_relaxed); }  // Only its own thread calls this.

  std::atomic<Index> pass_count = 0;
};
/// Makes every grad() that this thread has written stale.
void invalidate_gradients();

/// The state that the copies of a Parameter share.
struct ParameterState : RefCounted {
  ParameterState(std::string name, const Value& initial_value, bool is_buffer);

  /// These two go through the Tracer, if there is one. A stale or absent gradient is a null value.
  const Value& read(ParameterField field);
  void write(ParameterField field, Value contents);
  /// Writes the gradient without allocating, if the previous one is unshared.
  bool try_overwrite_scalar_grad(double gradient);
  const Value& require_grad();
  /// Records that the thread of `counter` has just written the gradient.
  void record_grad_writer(const BackwardCounter& counter) {
    if (grad_writer.get() != &counter) grad_writer = counter;
    grad_pass_count = counter.get_count();
  }

  /// The node of the current value; or `fallback`, if the Parameter has been destroyed.
  const Node& get_current_node(const Node& fallback) {
    return value.is_null() ? fallback : (context.tracer ? read(ParameterField::value) : value).node();
  }
  /// `x` in this parameter's shape and dtype. It throws unless x has them or is weakly typed.
  Value coerce_value(const Value& x) const;
  /// The op for a node that holds a value of this parameter.
  OperationPtr make_value_op();
  std::string get_description() const;
  Value& get_field(ParameterField field) { return field == ParameterField::value ? value : grad; }

  Value value, grad;
  IntrusivePtr<const BackwardCounter> grad_writer;
  Index grad_pass_count = 0;
  const Tensor tensor_type;  // It has the shape and the dtype, and no elements.
  const Index id;            // Parameters are numbered in the order of their construction.
  const bool is_buffer;
  const std::string name;
  std::any metadata;
};

/// A gradient flows to a parameter's value, and no further.
struct ParameterOp final : AliasOp {
  explicit ParameterOp(ParameterState& state) : AliasOp("parameter", {.is_differentiable = false}), state(state) {}
  NodeFlags get_result_flags(NodeFlags inherited) const override {
    return {.requires_grad = true, .is_placeholder = inherited.is_placeholder};
  }
  const std::string* get_label() const override { return &state->name; }

  IntrusivePtr<ParameterState> state;
};

/// It is null unless the node holds a value of a parameter, the only kind that requires a gradient and is not
/// differentiable.
inline ParameterState* get_parameter_state(const Node& node) {
  const bool is_parameter = node.flags.requires_grad && !node.op->traits.is_differentiable;
  return is_parameter ? static_cast<const ParameterOp*>(node.op)->state.get() : nullptr;
}

}  // namespace backflow
