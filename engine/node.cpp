#include <cstring>

#include "support/throw_error.hpp"
#include "tracer.hpp"

namespace backflow {

static_assert(sizeof(Node) <= SlabAllocator::slot_bytes);

constinit thread_local Context context;

Node::Node(const Operation* op, NodeFlags flags, Tensor&& result, std::span<const Value> operands)
    : RefCounted(1),
      flags(flags),
      needs_destructor(true),
      op(op),
      inputs(operands),
      depth(0),
      result(std::move(result)),
      local_derivatives(no_local_derivatives) {
  for (const Value& x : operands) depth = flags.requires_grad ? std::max(depth, x->depth + 1) : 0;
}

void Node::attach_scope() noexcept {
  scope = *context.scope;
  needs_destructor = true;
}

Value make_node(OperationPtr op, std::span<const Value> inputs, const Shape& shape, Dtype dtype) {
  NodeFlags flags{.is_weakly_typed = dtype == Dtype::f64};
  for (const Value& x : inputs) flags = combine_flags(flags, x->flags);
  flags.requires_grad &= op->traits.is_differentiable;
  flags = op->get_result_flags(flags);

  Tensor result(shape, dtype);
  if (!flags.is_placeholder) op->compute_forward(result, inputs);
  if (!flags.is_placeholder && !context.grad_enabled) {
    flags.requires_grad = false;
    return make_leaf(constant_op, std::move(result), flags);
  }
  Value y = Node::make(op.get(), flags, std::move(result), inputs);
  if (op.detach()->traits.may_throw && flags.is_placeholder && context.tracer) context.tracer->keep_alive(y);
  return y;
}

Value make_leaf(OperationPtr op, Tensor elements, NodeFlags flags) {
  Value leaf = Node::make(op.get(), flags, std::move(elements), std::span<const Value>());
  op.detach();
  return leaf;
}

Value detach(const Value& value, OperationPtr op) {
  if (value->flags.is_placeholder) return make_node(std::move(op), {&value, 1}, value.shape(), value.dtype());
  const NodeFlags flags = op->get_result_flags({.is_gradient = value->flags.is_gradient});
  return make_leaf(std::move(op), value->result.to_compact(), flags);
}

/// Recursion would overflow the stack on a long chain, so unreferenced nodes wait in a linked list. A constant is freed
/// at once: that keeps the free list near the order of allocation, and so the next graph contiguous in memory.
void Node::destroy_graph(Node* root) {
  Node* pending = nullptr;
  const auto release_input = [&] [[gnu::always_inline]] (const Value& input) {
    Node* const x = input.node_;
    if (!x->release()) return;
    if (x->inputs.empty() && !x->needs_destructor) return SlabAllocator::release(x);
    x->next_to_destroy = std::exchange(pending, x);
  };
  for (Node* node = root;; node = std::exchange(pending, pending->next_to_destroy)) {
    if (node->needs_destructor) [[unlikely]] {
      for (const Value& input : node->inputs) release_input(input);
      const OperationPtr op = OperationPtr::adopt(node->op);
      delete node;
    } else {
      if (!node->inputs.empty()) release_input(node->inputs.get_inline(0));
      if (node->inputs.size() > 1) release_input(node->inputs.get_inline(1));
      SlabAllocator::release(node);
    }
    if (!pending) return;
  }
}

bool Operation::is_equivalent(const Operation& other) const {
  return this == &other || (typeid(*this) == typeid(other) && std::strcmp(name, other.name) == 0 &&
                            get_attributes() == other.get_attributes());
}

}  // namespace backflow
