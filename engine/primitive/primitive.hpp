// A Primitive is an Operation that runs a kernel, and that the compiler can schedule. This directory holds:
//   primitive, broadcasting  the interface; the rules for dtypes and shapes of elementwise ops
//   formula, elementwise     the templates that generate an elementwise op from a formula
//   arithmetic, reduce, slice_concat, take, identity, array
//                            the ops that broadcasting and the compiler's rewrites are written in
//   grad, unreached, parameter_ops, columns
//                            the public functions on graphs and parameters that need those ops
#pragma once

#include "../tensor/view.hpp"
#include "../tracer.hpp"

namespace backflow {

/// How an op can run on a tile of rows at a time, so that a compiled function keeps them in the cache.
struct TilingRule {
  /// It needs all rows at once; or each output row comes from one input row; or it sums over the rows.
  enum Kind : std::uint8_t { none, parallel, reduction };
  Kind kind = none;
  unsigned split = 0;          // It has a bit for each input that is tiled.
  double work = 0;             // The number of simple operations, if that exceeds the number of elements.
  void (*kernel)() = nullptr;  // It is set if the op can be an instruction in a loop over the rows.
};

/// What the compiler's rewrites may assume about an op.
struct RewriteTraits {
  /// Bit i % 32 is set if a rounding error or a NaN in input i may change the result undetectably, as in a comparison.
  unsigned sensitive_inputs = 0;
  /// Each element of the result is a copy of an element of input 0, whatever their values are.
  bool selects_elements = false;
  /// With a constant input, it is computed once, during compilation.
  bool is_foldable = false;
  /// The result is input 0 wherever that is finite.
  bool is_fallback = false;
};
inline constexpr unsigned all_inputs = ~0U;

/// What a kernel can apply to its result before storing it: adding a row to each row, or multiplying elementwise.
enum class Epilogue { bias, factor };

/// A subclass implements `compute_vjp`, and either `run_kernel` or `decompose`.
struct Primitive : Operation {
  constexpr explicit Primitive(const char* name = "", OperationTraits operation_traits = {},
                               RewriteTraits rewrite_traits = {})
      : Operation(name, operation_traits), rewrite_traits(rewrite_traits) {
    traits.is_primitive = true;
  }
  void compute_forward(Tensor& y, std::span<const Value> x) const override;

  /// Writes the elements of y.
  virtual void run_kernel(const View& y, Views x) const;
  /// The result in terms of other ops, which the compiler fuses. Such an op exists for its `compute_vjp`, since
  /// differentiating the decomposition would be less accurate or slower.
  virtual Value decompose(std::span<const Value> /*x*/) const { return {}; }

  virtual TilingRule get_tiling_rule(const Node& /*y*/) const { return {}; }
  /// The interpreter's instructions for an elementwise op, or null.
  virtual const struct ElementwiseKernels* get_elementwise_kernels() const { return nullptr; }
  /// These two return a cheaper node with the same result, or a null value.
  virtual Value simplify(const Node& /*y*/) const { return {}; }
  virtual Value fuse_epilogue(const Node& /*y*/, Epilogue /*epilogue*/, const Value& /*operand*/) const { return {}; }

  RewriteTraits rewrite_traits;
};

/// The op of y; or, if that belongs to the core, a Primitive with all the defaults.
inline const Primitive& get_primitive(const Node& y) {
  return y.op->traits.is_primitive ? static_cast<const Primitive&>(*y.op) : singleton<Primitive>;
}

/// An identity that starts a new variable: `grad` does not treat it as a copy of its input.
struct VariableOp final : AliasOp {
  constexpr VariableOp() : AliasOp("variable") {}
};

/// Whether each element of y is a copy of an element of its input 0.
bool selects_elements(const Node& y);

}  // namespace backflow
