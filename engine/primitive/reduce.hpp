// The sum over a range of axes, and the broadcast, each of which is the derivative of the other.
#pragma once

#include "../kernels/reductions.hpp"
#include "primitive.hpp"

namespace backflow {

struct AxisRangeOp : Primitive {
  AxisRangeOp(const char* name, AxisRange axes, OperationTraits traits = {}, RewriteTraits rewrite_traits = {})
      : Primitive(name, traits, rewrite_traits), axes(axes) {}
  std::vector<Index> get_attributes() const override { return {axes.first, axes.last}; }
  AxisRange axes;
};

struct Sum final : AxisRangeOp {
  explicit Sum(AxisRange axes) : AxisRangeOp("sum", axes) {}
  void run_kernel(const View& y, Views x) const override { reduce_sum(y, x[0], axes); }
  InputGradients compute_vjp(const Value& y, const Value& g, InputMask required) const override;
  Index get_view_offset(const Tensor& y, const Tensor& x) const override { return y.size() == x.size() ? 0 : -1; }
  TilingRule get_tiling_rule(const Node& y) const override {
    return {axes.first > 0 && y.size() > 1 ? TilingRule::parallel : TilingRule::reduction, 1};
  }
};

struct Broadcast final : AxisRangeOp {
  explicit Broadcast(AxisRange axes) : AxisRangeOp("broadcast_to", axes, {}, {.selects_elements = true}) {}
  void run_kernel(const View& y, Views x) const override { broadcast_elements(y, x[0], axes); }
  InputGradients compute_vjp(const Value& y, const Value& g, InputMask required) const override;
  TilingRule get_tiling_rule(const Node& /*y*/) const override { return {TilingRule::parallel, axes.first > 0}; }
};

inline bool is_full_sum(const Node& y) { return y.size() == 1 && get_op_as<Sum>(y); }

/// `shape` after a reduction over these axes, which are in ascending order.
Shape get_reduced_shape(Shape shape, std::span<const Index> axes, bool keep_dims);

/// The result of a reduction, or its gradient, broadcast to the `shape` that was reduced.
Value broadcast_reduced(const Value& reduced, AxisRange axes, const Shape& shape);

}  // namespace backflow
