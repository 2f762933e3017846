// A Node holds an operation, its inputs and its result. It is computed on construction, and is immutable afterwards.
// Nodes point only to their inputs, so a graph has no cycles, and is freed with the last Value that reaches it.
#pragma once

#include <array>
#include <bit>
#include <limits>

#include "support/small_array.hpp"
#include "tensor/tensor.hpp"
#include "value.hpp"

/// Marks the scalar path. In a large source file, the compiler's own limits would stop inlining it. The library's code
/// works on tensors, and would only take longer to build.
#if defined(__OPTIMIZE__) && !defined(BACKFLOW_LIBRARY)
#define BACKFLOW_SCALAR_INLINE [[gnu::always_inline]] inline
#else
#define BACKFLOW_SCALAR_INLINE inline
#endif

namespace backflow {

struct Operation;

/// Properties of a node's ancestors, available without a traversal.
struct NodeFlags {
  bool is_weakly_typed : 1 = false;  // All of them are C++ numbers.
  bool requires_grad : 1 = false;    // A gradient can flow from this node to a parameter.
  bool is_gradient : 1 = false;      // It is a gradient, or was computed from one.
  bool is_placeholder : 1 = false;   // `compile` is tracing, and the elements are unknown.
  std::uint8_t padding : 4 = 0;
};

/// The flags of a result: the AND of `is_weakly_typed`, and the OR of the others.
inline NodeFlags combine_flags(std::same_as<NodeFlags> auto... flags) {
  const auto inverted = std::bit_cast<std::uint8_t>(NodeFlags{.is_weakly_typed = true});
  return std::bit_cast<NodeFlags>(std::uint8_t((... | (std::bit_cast<std::uint8_t>(flags) ^ inverted)) ^ inverted));
}

/// The names of the open `Scope`s, joined by '/'.
struct ScopePath : RefCounted {
  explicit ScopePath(std::string text) : text(std::move(text)) {}
  std::string text;
};

/// How this thread constructs nodes.
struct Context {
  bool grad_enabled = true;  // If false, a result is a leaf, and does not retain its inputs.
  const ScopePath* scope = nullptr;
  struct Tracer* tracer = nullptr;
};
extern constinit thread_local Context context;

/// d(result)/d(inputs[i]) of an f64 scalar op. Any other node has NaN.
using LocalDerivatives = std::array<double, 2>;
inline constexpr LocalDerivatives no_local_derivatives{std::numeric_limits<double>::quiet_NaN(), 0};

struct Node : RefCounted {
  /// Takes ownership of a reference to `op`, and returns the first handle to the new node.
  template <class... Arguments>
  [[gnu::always_inline]] static Value make(const Operation* op, NodeFlags flags, Arguments&&... arguments) {
    Value value;
    value.node_ = new Node(op, flags, std::forward<Arguments>(arguments)...);
    if (context.scope) [[unlikely]] {
      value.node_->attach_scope();
    }
    return value;
  }
  /// Frees `root` and each ancestor that only it references.
  static void destroy_graph(Node* root);
  /// The result for writing, if no other handle shares the node or its elements. Otherwise it is null.
  static Tensor* get_unshared_result(Value& value) {
    return value.node_ && value->is_unique() && value->result.is_unique() ? &value.node_->result : nullptr;
  }

  const Node& input(int i) const { return *inputs[i].node_; }
  /// Input i of a node that has local derivatives, and so at most two inputs.
  const Node& get_scalar_input(int i) const { return *inputs.get_inline(i).node_; }
  const Shape& shape() const { return result.shape(); }
  Index size() const { return result.size(); }
  Dtype dtype() const { return result.dtype(); }

  NodeFlags flags;
  bool needs_destructor;  // It is false if the node references nothing but its inputs.
  const Operation* op;
  [[no_unique_address]] SmallArray<Value> inputs;
  unsigned depth;  // The length of the longest path to a parameter, or 0 if there is none.
  Tensor result;
  union {
    LocalDerivatives local_derivatives;
    Node* next_to_destroy;
  };
  IntrusivePtr<const ScopePath> scope;

 private:
  Node(const Operation* op, NodeFlags flags, Tensor&& result, std::span<const Value> operands);
  [[gnu::always_inline]] Node(const Operation* static_op, NodeFlags flags, unsigned depth, double result,
                              LocalDerivatives derivatives, std::same_as<Value> auto&&... operands)
      : RefCounted(1),
        flags(flags),
        needs_destructor(false),
        op(static_op),
        inputs(std::move(operands)...),
        depth(depth),
        result(result),
        local_derivatives(derivatives) {}
  void attach_scope() noexcept;
};

/// Whether an op on these inputs can use `make_scalar_node`. Any other uses `make_node`, in operation.hpp.
BACKFLOW_SCALAR_INLINE bool can_make_scalar_node(const std::same_as<Value> auto&... inputs) {
  return (inputs->result.is_f64_scalar() && ...) && !combine_flags(inputs->flags...).is_placeholder &&
         context.grad_enabled;
}

/// The node of a static `op` whose result and derivatives the caller has computed. It moves from the inputs.
template <bool is_differentiable = true>
BACKFLOW_SCALAR_INLINE Value make_scalar_node(const Operation& op, double result, LocalDerivatives derivatives,
                                              std::same_as<Value> auto&... inputs) {
  NodeFlags flags = combine_flags(inputs->flags...);
  if constexpr (!is_differentiable) flags.requires_grad = false;
  unsigned depth = 0;
  if constexpr (is_differentiable) ((depth = inputs->depth > depth ? inputs->depth : depth), ...);
  return Node::make(&op, flags, depth + flags.requires_grad, result, derivatives, std::move(inputs)...);
}

extern const Operation& constant_op;

BACKFLOW_SCALAR_INLINE Value Value::make_scalar_constant(double number) {
  return Node::make(&constant_op, {.is_weakly_typed = true}, 0U, number, no_local_derivatives);
}
inline Value::Value(const Node& node) : node_(const_cast<Node*>(&node)) { node.retain(); }
BACKFLOW_SCALAR_INLINE Value::Value(const Value& other) : node_(other.node_) {
  if (node_) node_->retain();
}
inline Value::~Value() {
  if (node_ && node_->release()) Node::destroy_graph(node_);
}

Value full(const Shape& shape, double number, Dtype dtype = Dtype::f64);
inline Value zeros(const Shape& shape, Dtype dtype = Dtype::f64) { return full(shape, 0, dtype); }
inline Value ones(const Shape& shape, Dtype dtype = Dtype::f64) { return full(shape, 1, dtype); }

/// Every node that `value` was computed from, each after its inputs, and `value` last.
std::vector<Value> topological_order(const Value& value);

/// Whether this thread is inside a function that `compile` is tracing.
inline bool is_tracing() { return context.tracer != nullptr; }

}  // namespace backflow
