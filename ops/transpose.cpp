#include "transpose.hpp"

#include <algorithm>
#include <numeric>

#include "../engine/primitive/basic_ops.hpp"
#include "../engine/support/throw_error.hpp"
#include "shapes.hpp"

namespace backflow {
namespace {

std::vector<Index> make_identity_permutation(const Value& x) {
  std::vector<Index> axes(x.shape().size());
  std::ranges::iota(axes, 0);
  return axes;
}

}  // namespace

InputGradients Transpose::compute_vjp(const Value& /*y*/, const Value& g, InputMask /*required*/) const {
  std::vector<Index> inverse_axes(axes.size());
  for (Index i = 0; i < std::ssize(axes); ++i) inverse_axes[axes[i]] = i;
  return {transpose(g, std::move(inverse_axes))};
}

Value transpose(const Value& x) {
  std::vector<Index> axes = make_identity_permutation(x);
  std::ranges::reverse(axes);
  return transpose(x, std::move(axes));
}

Value transpose(const Value& x, Index a, Index b) {
  std::vector<Index> axes = make_identity_permutation(x);
  std::swap(axes[normalize_axis(x.shape(), a, "transpose")], axes[normalize_axis(x.shape(), b, "transpose")]);
  return transpose(x, std::move(axes));
}

Value transpose(const Value& x, std::vector<Index> axes) {
  Shape shape;
  for (Index& axis : axes) {
    axis = normalize_axis(x.shape(), axis, "transpose");
    shape.push_back(x.shape()[axis]);
  }
  if (!std::ranges::is_permutation(axes, make_identity_permutation(x))) {
    throw_error("transpose", "the axes {} must name each axis of the shape {} once", axes, x.shape());
  }
  if (std::ranges::is_sorted(axes)) return reshape(x, shape);
  return make_node(make_op<Transpose>(std::move(axes)), {&x, 1}, shape, x.dtype());
}

Value stack(const std::vector<Value>& parts, Index axis) {
  if (parts.empty()) throw_error("stack", "got no parts");
  Shape shape = parts[0].shape();
  shape.push_back(1);
  axis = normalize_axis(shape, axis, "stack");
  std::rotate(shape.begin() + axis, shape.end() - 1, shape.end());
  std::vector<Value> expanded;
  for (const Value& part : parts) {
    if (part.shape() != parts[0].shape()) {
      throw_error("stack", "got the shapes {} and {}, which must be equal", parts[0].shape(), part.shape());
    }
    expanded.push_back(reshape(part, shape));
  }
  return concat(expanded, axis);
}

}  // namespace backflow
