#include "shape.hpp"

#include <algorithm>

#include "../support/throw_error.hpp"

namespace backflow {

Index count_elements(const Shape& shape, std::string_view op) {
  constexpr Index max_size = Index{1} << 48;
  Index size = 1;
  bool is_empty = false;
  for (const Index length : shape) {
    if (length < 0) throw_error(op, "the shape {} has a negative size", shape);
    if (__builtin_mul_overflow(size, std::max<Index>(length, 1), &size) || size > max_size) {
      throw_error(op, "the shape {} has more elements than the limit of 2^48", shape);
    }
    is_empty |= length == 0;
  }
  return is_empty ? 0 : size;
}

Index normalize_axis(const Shape& shape, Index axis, std::string_view op) {
  const Index rank = std::ssize(shape);
  if (axis < -rank || axis >= rank)
    throw_error(op, "axis {} is out of range for the shape {}; axis indices start at 0", axis, shape);
  return axis < 0 ? axis + rank : axis;
}

std::vector<Index> Axes::normalize(const Shape& shape, std::string_view op) const {
  std::vector<Index> axes;
  for (Index axis = 0; axes_.empty() && axis < std::ssize(shape); ++axis) axes.push_back(axis);
  for (const Index axis : axes_) {
    const Index normalized = normalize_axis(shape, axis, op);
    const auto position = std::ranges::lower_bound(axes, normalized);
    if (position != axes.end() && *position == normalized)
      throw_error(op, "the axes {} list the axis {} twice", axes_, normalized);
    axes.insert(position, normalized);
  }
  return axes;
}

}  // namespace backflow
