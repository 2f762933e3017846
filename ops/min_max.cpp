// max_of, min_of and argmax.
#include <algorithm>
#include <cmath>

#include "../engine/support/throw_error.hpp"
#include "math.hpp"
#include "reduction.hpp"
#include "reductions.hpp"
#include "shapes.hpp"

namespace backflow {
namespace {

struct MaxOf final : AxisRangeOp {
  explicit MaxOf(AxisRange axes) : AxisRangeOp("max_of", axes) {}
  void run_kernel(const View& y, Views x) const override { reduce_max(y, x[0], axes); }

  /// Ties share the gradient equally.
  InputGradients compute_vjp(const Value& y, const Value& g, InputMask /*required*/) const override {
    const Value& x = y.inputs()[0];
    const Value is_max = x == broadcast_reduced(y, axes, x.shape());
    const Value tie_count = make_node(make_op<Sum>(axes), {&is_max, 1}, y.shape(), y.dtype());
    return {where(is_max, broadcast_reduced(g / tie_count, axes, x.shape()), 0)};
  }

  Index get_view_offset(const Tensor& y, const Tensor& x) const override { return y.size() == x.size() ? 0 : -1; }
  TilingRule get_tiling_rule(const Node& /*y*/) const override {
    return axes.first > 0 ? TilingRule{TilingRule::parallel, 1} : TilingRule{};
  }
};

struct Argmax final : AxisRangeOp {
  explicit Argmax(AxisRange axes)
      : AxisRangeOp("argmax", axes, {.is_differentiable = false}, {.sensitive_inputs = all_inputs}) {}

  void run_kernel(const View& y, Views x) const override {
    const auto [outer, length, inner] = AxisPartition(x[0].shape, axes.first, axes.last);
    dispatch_dtype(y.dtype, [&]<class T>(T) {
      for (Index i = 0; i < y.size; ++i) {
        const T* line = x[0].elements<T>() + i / inner * length * inner + i % inner;
        Index max_index = 0;
        for (Index k = 1; k < length && !std::isnan(line[max_index * inner]); ++k) {
          if (!(line[k * inner] <= line[max_index * inner])) max_index = k;
        }
        y.elements<T>()[i] = static_cast<T>(max_index);
      }
    });
  }

  TilingRule get_tiling_rule(const Node& /*y*/) const override {
    return axes.first > 0 ? TilingRule{TilingRule::parallel, 1} : TilingRule{};
  }
};

Value compute_max(const Reduction& reduction) {
  reduction.count_nonempty();
  const Index axis_count = std::ssize(reduction.axes);
  Value x = reduction.x;
  AxisRange axis_range{axis_count > 0 ? reduction.axes.front() : 0, axis_count > 0 ? reduction.axes.back() + 1 : 0};
  if (axis_range.last - axis_range.first !=
      axis_count) {  // The axes must be adjacent, so they are transposed to the end.
    std::vector<Index> order = Axes().normalize(x.shape(), reduction.op);
    std::ranges::stable_partition(order, [&](Index axis) { return !std::ranges::contains(reduction.axes, axis); });
    axis_range = {std::ssize(order) - axis_count, std::ssize(order)};
    x = transpose(x, order);
    Shape result_shape(x.shape().begin(), x.shape().end() - axis_count);
    return reduction.reshape_result(make_node(make_op<MaxOf>(axis_range), {&x, 1}, result_shape, x.dtype()));
  }
  return make_node(make_op<MaxOf>(axis_range), {&x, 1},
                   get_reduced_shape(x.shape(), reduction.axes, reduction.keep_dims), x.dtype());
}

}  // namespace

Value max_of(const Value& x, const Axes& axes, bool keep_dims) { return compute_max({"max_of", x, axes, keep_dims}); }
Value min_of(const Value& x, const Axes& axes, bool keep_dims) { return -compute_max({"min_of", -x, axes, keep_dims}); }

Value argmax(const Value& x, Index axis) {
  const Reduction reduction("argmax", x, axis, false);
  if (reduction.count_nonempty() > 1 << 24 && x.dtype() == Dtype::f32) {
    throw_error(
        "argmax",
        "axis={} of the shape {} exceeds 2^24, the limit of consecutive integers in f32; convert to f64 with astype",
        axis, x.shape());
  }
  const AxisRange axis_range{reduction.axes[0], reduction.axes[0] + 1};
  return make_node(make_op<Argmax>(axis_range), {&x, 1}, get_reduced_shape(x.shape(), reduction.axes, false),
                   x.dtype());
}

}  // namespace backflow
