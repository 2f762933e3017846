// The ops that the core needs itself, on plain loops. The compiler replaces them with their SIMD equivalents.
#pragma once

#include "operation.hpp"

namespace backflow {

/// An op whose result aliases its input: the identity, constants, names and parameters.
struct AliasOp : Operation {
  constexpr explicit AliasOp(const char* name = "identity", OperationTraits traits = {}) : Operation(name, traits) {}
  void compute_forward(Tensor& y, std::span<const Value> x) const override { y = x[0]->result; }
  InputGradients compute_vjp(const Value& /*y*/, const Value& g, InputMask /*required*/) const override { return {g}; }
  Index get_view_offset(const Tensor& /*y*/, const Tensor& /*x*/) const override { return 0; }
};

/// Each has an input of the result's shape, or a scalar. `sum` reduces all elements; `fill` broadcasts and casts.
extern const Operation &builtin_add, &builtin_fill, &builtin_sum;

/// A scalar that is marked as a gradient.
Value make_gradient_leaf(double scalar, Dtype dtype);
/// A new node with the elements of x, which passes its gradient to x.
Value make_identity(const Value& x);
/// x if it has this shape and dtype, or else a node that broadcasts a scalar x or casts it.
Value fill_if_needed(const Value& x, const Shape& shape, Dtype dtype);
/// Adds `term` to `total`, which may be null. Either may be a scalar that represents a tensor filled with it.
void accumulate_gradient(Value& total, Value term);

}  // namespace backflow
