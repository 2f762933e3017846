#include "reduce.hpp"

#include <algorithm>
#include <ranges>

#include "../support/throw_error.hpp"
#include "basic_ops.hpp"
#include "conversions.hpp"

namespace backflow {

/// The gradient of a full sum stays a scalar, so that the elementwise ops before it read no tensor for it.
InputGradients Sum::compute_vjp(const Value& y, const Value& g, InputMask /*required*/) const {
  return {y.size() == 1 ? reshape_if_needed(g, {}) : broadcast_reduced(g, axes, y->input(0).shape())};
}

InputGradients Broadcast::compute_vjp(const Value& y, const Value& g, InputMask /*required*/) const {
  return {make_node(make_op<Sum>(axes), {&g, 1}, y->input(0).shape(), g.dtype())};
}

Shape get_reduced_shape(Shape shape, std::span<const Index> axes, bool keep_dims) {
  for (const Index axis : axes | std::views::reverse) {
    shape[axis] = 1;
    if (!keep_dims) shape.erase(shape.begin() + axis);
  }
  return shape;
}

Value broadcast_reduced(const Value& reduced, AxisRange axes, const Shape& shape) {
  if (reduced.size() == count_elements(shape, "sum")) return reshape_if_needed(reduced, shape);
  return make_node(make_op<Broadcast>(axes), {&reduced, 1}, shape, reduced.dtype());
}

Value sum(const Value& x, const Axes& axes, bool keep_dims) {
  const std::vector<Index> normalized_axes = axes.normalize(x.shape(), "sum");
  if (normalized_axes.empty()) return make_node(make_op<Sum>(AxisRange{0, 0}), {&x, 1}, {}, x.dtype());
  Value y = x;
  for (std::span remaining_axes(normalized_axes);
       !remaining_axes.empty();) {  // Each range of adjacent axes is one node.
    std::size_t count = 1;
    while (count < remaining_axes.size() &&
           remaining_axes.end()[-1 - Index(count)] == remaining_axes.back() - Index(count))
      ++count;
    const std::span axis_range = remaining_axes.last(count);
    const Shape shape = get_reduced_shape(y.shape(), axis_range, keep_dims);
    y = make_node(make_op<Sum>(AxisRange{axis_range.front(), axis_range.back() + 1}), {&y, 1}, shape, x.dtype());
    remaining_axes = remaining_axes.first(remaining_axes.size() - count);
  }
  return y;
}

Value broadcast_if_needed(const Value& x, const Shape& shape) {
  return x.shape() == shape ? x : broadcast_to(x, shape);
}

Value broadcast_to(const Value& x, const Shape& shape) {
  const Index rank = std::ssize(shape);
  const Index size = count_elements(shape, "broadcast_to");
  Shape current_shape = x.shape();
  if (std::ssize(current_shape) < rank) current_shape.insert(current_shape.begin(), rank - current_shape.size(), 1);
  if (!std::ranges::equal(current_shape, shape, [](Index source_size, Index target_size) {
        return source_size == target_size || source_size == 1;
      })) {
    throw_error("broadcast_to",
                "cannot broadcast the shape {} to {}; from the last axis back, sizes must be equal or 1", x.shape(),
                shape);
  }
  if (size == x.size()) return reshape(x, shape);
  Value y = x;
  for (Index last = rank; current_shape != shape; --last) {  // Each range of adjacent axes is one node.
    if (current_shape[last - 1] == shape[last - 1]) continue;
    Index first = last;
    for (; first > 0 && current_shape[first - 1] == 1; --first) current_shape[first - 1] = shape[first - 1];
    y = make_node(make_op<Broadcast>(AxisRange{first, last}), {&y, 1}, current_shape, x.dtype());
  }
  return y;
}

}  // namespace backflow
