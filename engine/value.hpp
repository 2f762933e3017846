// Start here. The files of this directory are the core, in reading order:
//   value, node          the graph, and how it is built and freed
//   operation            the interface of an op
//   sort                 the topological sort
//   backward             the backward pass
//   differentiate        its entry point, which selects the nodes that get a gradient, with graph
//   parameter            trainable state, with parameter_state and clone_scope
//   builtin_ops, tracer  the few ops that the pass itself needs; the interface to the compiler
// Include node.hpp, which defines Value's inline members.
#pragma once

#include "support/error.hpp"
#include "tensor/shape.hpp"

namespace backflow {

struct Node;

/// A scalar or a tensor, with the graph that computed it. It is a reference-counted handle to a Node.
class Value {
 public:
  /// An empty value can only be assigned to, or updated with += and -=.
  Value() = default;
  /// A C++ number is weakly typed: it takes the dtype of the other operand.
  Value(Number auto number) : Value(make_scalar_constant(static_cast<double>(number))) {}
  inline explicit Value(const Node& node);
  inline Value(const Value& other);
  Value(Value&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  /// The `&` restricts assignment to variables, so that `v[2] = 0` does not compile.
  Value& operator=(Value other) & noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  inline ~Value();

  const Shape& shape() const;
  Index size() const;
  Dtype dtype() const;
  double item() const;
  std::vector<double> to_vector() const;
  template <class T>
  std::span<const T> elements() const;
  explicit operator bool() const { return item() != 0; }
  /// Indexing is an op above the core, which argument-dependent lookup finds.
  Value operator[](std::convertible_to<Index> auto index, std::integral auto... more) const {
    Value row = select_row(*this, index);
    if constexpr (sizeof...(more) > 0) return row[more...];
    return row;
  }

  std::string_view op() const;
  std::span<const Value> inputs() const;
  const std::string& name() const;
  [[nodiscard]] Value named(std::string name) const;
  bool is_null() const { return node_ == nullptr; }
  /// Sets grad() on each parameter that this scalar depends on.
  void backward() const;

  const Node* operator->() const { return node_ ? node_ : throw_empty_error(); }
  const Node& node() const { return *operator->(); }

 private:
  friend struct Node;
  static inline Value make_scalar_constant(double number);
  [[noreturn]] static const Node* throw_empty_error();

  Node* node_ = nullptr;
};

}  // namespace backflow
