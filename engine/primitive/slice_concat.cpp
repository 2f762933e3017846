#include "slice_concat.hpp"

#include <algorithm>
#include <map>

#include "../support/throw_error.hpp"
#include "basic_ops.hpp"
#include "broadcasting.hpp"

namespace backflow {
namespace {

/// Calls `visit(pointer into the tensor, pointer into the part, count)` for each contiguous run of a part that starts
/// at `begin`.
void for_each_run(const View& tensor, const View& part, Index axis, Index begin, const auto& visit) {
  const auto [outer, length, inner] = AxisPartition(tensor.shape, axis, axis + 1);
  const Index run_length = part.size / outer;
  dispatch_dtype(tensor.dtype, [&]<class T>(T) {
    for (Index i = 0; i < outer; ++i) {
      visit(tensor.elements<T>() + (i * length + begin) * inner, part.elements<T>() + i * run_length, run_length);
    }
  });
}

/// For a column, a call of memcpy would cost more than copying its one element.
template <class T>
void copy_run(const T* source, Index count, T* destination) {
  if (count == 1) {
    *destination = *source;
  } else {
    std::copy_n(source, count, destination);
  }
}

/// Whether parts that start at `begins` have one length, and cover x exactly once along `axis`.
bool is_uniform_partition(const Value& x, Index axis, std::vector<Index> begins, std::span<const Value> parts) {
  const Index count = std::ssize(parts), length = x.shape()[axis] / count;
  if (length * count != x.shape()[axis]) return false;
  std::ranges::sort(begins);
  for (Index k = 0; k < count; ++k) {
    if (begins[k] != k * length || parts[k].size() * count != x.size()) return false;
  }
  return true;
}

}  // namespace

void Slice::run_kernel(const View& y, Views x) const {
  for_each_run(x[0], y, axis, begin, [](auto* tensor, auto* part, Index count) { copy_run(tensor, count, part); });
}

Value Slice::compute_parts_vjp(const Value& x, std::span<const PartGradient> parts) const {
  std::map<Index, std::pair<std::vector<Index>, std::vector<Value>>> parts_by_axis;
  for (const auto& [part, gradient] : parts) {
    const auto& op = static_cast<const Slice&>(*part->op);
    auto& [begins, gradients] = parts_by_axis[op.axis];
    begins.push_back(op.begin);
    gradients.push_back(gradient);
  }
  Value total;
  for (const auto& [part_axis, axis_parts] : parts_by_axis) {
    const auto& [begins, gradients] = axis_parts;
    const bool is_partition = is_uniform_partition(x, part_axis, begins, gradients);
    accumulate_gradient(total,
                        make_node(make_op<Concat>(part_axis, begins, is_partition), gradients, x.shape(), x.dtype()));
  }
  return total;
}

Index Slice::get_view_offset(const Tensor& /*y*/, const Tensor& x) const {
  const AxisPartition partition(x.shape(), axis, axis + 1);
  return partition.outer == 1 ? begin * partition.inner : -1;
}

void Concat::run_kernel(const View& y, Views x) const {
  if (!is_partition) std::memset(y.data, 0, y.size * get_element_size(y.dtype));
  for (std::size_t k = 0; k < x.size(); ++k) {
    for_each_run(y, x[k], axis, begins[k], [&](auto* tensor, auto* part, Index count) {
      if (is_partition) return copy_run(part, count, tensor);
      for (Index i = 0; i < count; ++i) tensor[i] += part[i];
    });
  }
}

InputGradients Concat::compute_vjp(const Value& y, const Value& g, InputMask required) const {
  InputGradients gradients(required.size());
  for (int i = 0; i < y->inputs.size(); ++i) {
    if (required[i]) gradients[i] = slice_unchecked(g, axis, begins[i], y->input(i).shape());
  }
  return gradients;
}

std::vector<Index> Concat::get_attributes() const {
  std::vector<Index> attributes = begins;
  attributes.insert(attributes.end(), {axis, is_partition});
  return attributes;
}

TilingRule Concat::get_tiling_rule(const Node& y) const {
  const bool fits_mask = y.inputs.size() < 32;
  return axis > 0 && fits_mask ? TilingRule{TilingRule::parallel, (1U << y.inputs.size()) - 1} : TilingRule{};
}

Value slice_unchecked(const Value& x, Index axis, Index begin, const Shape& shape) {
  return make_node(make_op<Slice>(axis, begin), {&x, 1}, shape, x.dtype());
}

Value concat_unchecked(std::span<const Value> parts, Index axis, const Shape& shape) {
  std::vector<Index> begins;
  for (Index next_begin = 0; const Value& part : parts) {
    begins.push_back(next_begin);
    next_begin += part.shape().size() == shape.size() ? part.shape()[axis] : 1;
  }
  return make_node(make_op<Concat>(axis, std::move(begins), true), parts, shape, parts[0].dtype());
}

Value select_row(const Value& x, Index index) {
  const Shape& shape = x.shape();
  if (shape.empty()) throw_error("index", "got the index {} for a scalar, which has no rows; use item()", index);
  if (index < -shape[0] || index >= shape[0])
    throw_error("index", "the index {} is out of range for the size {}", index, shape[0]);
  return slice_unchecked(x, 0, index < 0 ? index + shape[0] : index, Shape(shape.begin() + 1, shape.end()));
}

Value slice(const Value& x, Index begin, Index end, Index axis) {
  axis = normalize_axis(x.shape(), axis, "slice");
  Shape shape = x.shape();
  const Index first = begin < 0 ? begin + shape[axis] : begin;
  const Index last = end < 0 ? end + shape[axis] : end;
  if (first < 0 || last < first || last > shape[axis]) {
    throw_error("slice", "{} up to {} is out of range for the size {} of axis {}", begin, end, shape[axis], axis);
  }
  shape[axis] = last - first;
  return slice_unchecked(x, axis, first, shape);
}

Value concat(const std::vector<Value>& parts, Index axis) {
  if (parts.empty()) throw_error("concat", "got no parts");
  axis = normalize_axis(parts[0].shape(), axis, "concat");
  Shape shape = parts[0].shape();
  Index length = 0;
  for (const Value& part : parts) {
    if (part.shape().size() == shape.size()) shape[axis] = part.shape()[axis];
    if (part.shape() != shape) {
      throw_error("concat", "got the shapes {} and {}, which may differ only along axis {}", parts[0].shape(),
                  part.shape(), axis);
    }
    length += shape[axis];
  }
  shape[axis] = length;
  std::vector<Value> unified_parts = parts;
  unify_dtypes(unified_parts, "concat");
  return concat_unchecked(unified_parts, axis, shape);
}

}  // namespace backflow
