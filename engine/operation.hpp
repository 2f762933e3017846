// The interface that every op implements, and the functions that apply one.
#pragma once

#include "node.hpp"
#include "support/scoped_override.hpp"
#include "support/singleton.hpp"

namespace backflow {

struct OperationTraits {
  bool is_differentiable = true;
  /// Element j of the result depends only on element j of each input, or on a scalar input.
  bool is_elementwise = false;
  /// The result is a part of the tensor in input 0, and `compute_parts_vjp` replaces `compute_vjp`.
  bool selects_part = false;
  /// Some input values are an error, so a compiled function runs the op even if its result is unused.
  bool may_throw = false;
  /// The op derives from Primitive, so that the compiler can run it.
  bool is_primitive = false;
};

/// For each input, whether its gradient is required.
using InputMask = std::span<const bool>;
/// For each input, its gradient. A scalar represents a tensor filled with it, and a null or absent value for zeros.
using InputGradients = std::vector<Value>;

/// A node that selects a part of some tensor, and its gradient.
struct PartGradient {
  Value part, gradient;
};

/// What a node computes. An op keeps its attributes, such as an axis, as members.
struct Operation : RefCounted {
  constexpr explicit Operation(const char* name, OperationTraits traits = {}) : traits(traits), name(name) {}
  constexpr virtual ~Operation() = default;

  /// Computes the elements of y, which has its shape and dtype already.
  virtual void compute_forward(Tensor& y, std::span<const Value> x) const = 0;

  /// The vector-Jacobian product: given g = dloss/dy, what y contributes to the gradients of its inputs. It is written
  /// in ops, so a gradient is a graph that can be differentiated again. An elementwise op may get a scalar g.
  virtual InputGradients compute_vjp(const Value& /*y*/, const Value& /*g*/, InputMask /*required*/) const {
    return {};
  }

  /// The gradient of x from those of all its parts at once, so that n parts cost O(n) and not O(n²). An op with several
  /// results can therefore be one node, with a part for each result.
  virtual Value compute_parts_vjp(const Value& /*x*/, std::span<const PartGradient> /*parts*/) const { return {}; }

  /// Two ops of one type and name with equal attributes compute the same function.
  virtual std::vector<Index> get_attributes() const { return {}; }
  bool is_equivalent(const Operation& other) const;

  virtual NodeFlags get_result_flags(NodeFlags inherited) const { return inherited; }
  /// If the result aliases input 0, the index of its first element there. Otherwise -1.
  virtual Index get_view_offset(const Tensor& /*y*/, const Tensor& /*x*/) const { return -1; }
  /// Whether this element of the result depends on input i. It is false for the branch that `where` did not select.
  virtual bool depends_on_input(const Node& /*y*/, int /*i*/, Index /*element*/) const { return true; }
  /// The name that the user gave the node, or null.
  virtual const std::string* get_label() const { return nullptr; }

  OperationTraits traits;
  const char* name;
};
using OperationPtr = IntrusivePtr<const Operation>;

/// Constructs an op that has attributes. One without is a `singleton`.
template <class T, class... Attributes>
OperationPtr make_op(Attributes&&... attributes) {
  return OperationPtr::make<T>(std::forward<Attributes>(attributes)...);
}

/// Applies `op` to `inputs`, which gives a result of this shape and dtype.
Value make_node(OperationPtr op, std::span<const Value> inputs, const Shape& shape, Dtype dtype);
Value make_leaf(OperationPtr op, Tensor elements, NodeFlags flags = {});
/// A node of `op` with the elements of `value`, and none of its graph.
Value detach(const Value& value, OperationPtr op = constant_op);

/// Applies y's op to other inputs.
inline Value reapply_op(const Node& y, std::span<const Value> inputs) {
  return make_node(*y.op, inputs, y.shape(), y.dtype());
}

/// y's op if it is a T, or else null.
template <class T>
const T* get_op_as(const Node& y) {
  return typeid(*y.op) == typeid(T) ? static_cast<const T*>(y.op) : nullptr;
}

inline Index get_view_offset(const Node& y) {
  return y.inputs.empty() ? -1 : y.op->get_view_offset(y.result, y.input(0).result);
}

/// Throws NotKnownYet if `value` is a placeholder.
void require_concrete(const Value& value, std::string_view op);

}  // namespace backflow
