#include "broadcasting.hpp"

#include "../support/scratch_vector.hpp"
#include "../support/throw_error.hpp"
#include "basic_ops.hpp"

namespace backflow {
namespace {

/// A reduction without keep_dims leaves a shape that matches the other's leading axes, but broadcasting aligns the
/// trailing ones.
std::string_view get_keep_dims_hint(const Shape& a, const Shape& b) {
  const auto& [shorter, longer] = std::minmax(a, b, [](auto& p, auto& q) { return p.size() < q.size(); });
  for (std::size_t axis = 0; axis < longer.size() && shorter.size() + 1 == longer.size(); ++axis) {
    Shape reduced = longer;
    reduced.erase(reduced.begin() + static_cast<Index>(axis));
    if (reduced == shorter) return ". If one comes from a reduction, pass keep_dims, as in mean(x, -1, true)";
  }
  return "";
}

bool is_expanded(const Shape& from, const Shape& to) {
  const auto count_non_unit_axes = [](const Shape& shape) { return std::ssize(shape) - std::ranges::count(shape, 1); };
  return count_non_unit_axes(from) < count_non_unit_axes(to);
}

/// Whether both would be broadcast in one of the two ways that are usually mistakes: a vector against a higher rank, as
/// in [n, 1] - [m], or two shapes that differ only by a trailing 1, as [n, n, 1] and [n, n] do.
bool is_ambiguous_broadcast(const Shape& a, const Shape& b, const Shape& result) {
  if (a.size() == b.size() || !is_expanded(a, result) || !is_expanded(b, result)) return false;
  const auto& [shorter, longer] = std::minmax(a, b, [](auto& p, auto& q) { return p.size() < q.size(); });
  const bool differ_by_trailing_1 =
      longer.back() == 1 && std::ranges::equal(shorter, std::span(longer).first(longer.size() - 1));
  return shorter.size() == 1 || differ_by_trailing_1;
}

/// Broadcasts the operands to one shape, which it returns. Those of one element become scalars instead.
const Shape& broadcast_operands(std::span<Value> operands, std::string_view op) {
  const auto get_rank = [](const Value& x) { return x->shape().size(); };
  const Shape& highest_rank_shape = std::ranges::max_element(operands, {}, get_rank)->shape();
  if (std::ranges::all_of(operands,
                          [&](const Value& x) { return get_rank(x) == 0 || x->shape() == highest_rank_shape; })) {
    return highest_rank_shape;
  }
  Shape shape;
  for (const Value& x : operands) {
    const Shape combined_shape = get_broadcast_shape(shape, x->shape(), op);
    if (is_ambiguous_broadcast(shape, x->shape(), combined_shape)) {
      throw_error(op, "got the shapes {} and {}, which would both be broadcast to {}; reshape one to match the other",
                  shape, x->shape(), combined_shape);
    }
    shape = combined_shape;
  }
  const bool has_placeholder = std::ranges::any_of(operands, [](const Value& x) { return x->flags.is_placeholder; });
  const bool has_several_elements = count_elements(shape, op) != 1;
  for (Value& x : operands) {
    if (get_rank(x) == 0 || x->shape() == shape) continue;
    // If it were broadcast now, a constant would grow as large as the data.
    if (has_placeholder && x->size() > 1) x = defer(x);
    x = x->size() == 1 && has_several_elements ? reshape(x, {}) : broadcast_to(x, shape);
  }
  return std::ranges::find(operands, shape, &Value::shape)->shape();
}

}  // namespace

Shape get_broadcast_shape(const Shape& a, const Shape& b, std::string_view op) {
  Shape shape(std::max(a.size(), b.size()));
  for (Index reverse_index = 1; reverse_index <= std::ssize(shape); ++reverse_index) {
    const Index m = reverse_index <= std::ssize(a) ? a.end()[-reverse_index] : 1;
    const Index n = reverse_index <= std::ssize(b) ? b.end()[-reverse_index] : 1;
    if (m != n && m != 1 && n != 1) {
      throw_error(op, "got the shapes {} and {}; from the last axis back, sizes must be equal or 1{}", a, b,
                  get_keep_dims_hint(a, b));
    }
    shape.end()[-reverse_index] = m == 1 ? n : m;
  }
  return shape;
}

Dtype unify_dtypes(std::span<Value> operands, std::string_view op) {
  const auto typed = std::ranges::find_if(operands, [](const Value& x) { return !x->flags.is_weakly_typed; });
  const Dtype dtype = typed == operands.end() ? Dtype::f64 : typed->dtype();
  for (Value& x : operands) {
    if (x->dtype() == dtype) continue;
    if (!x->flags.is_weakly_typed)
      throw_error(op, "got {} and {}; convert one with astype", get_dtype_name(dtype), get_dtype_name(x->dtype()));
    x = astype(x, dtype);
  }
  return dtype;
}

Value apply_elementwise(const Operation& op, std::span<const Node* const> operands) {
  ScratchVector<Value> unified(static_cast<int>(operands.size()));
  std::ranges::transform(operands, unified.begin(), [](const Node* x) { return Value(*x); });
  const Dtype dtype = unify_dtypes(unified, op.name);
  const Shape& shape = broadcast_operands(unified, op.name);
  return make_node(op, unified, shape, dtype);
}

TilingRule get_elementwise_tiling(const Node& y) {
  TilingRule rule{TilingRule::parallel};
  for (int k = 0; k < y.inputs.size(); ++k) rule.split |= unsigned{y.input(k).size() > 1} << k;
  return rule;
}

InputGradients compute_elementwise_vjp(const Value& y, const Value& g, InputMask required,
                                       Value (*compute_input_gradient)(int i, const Value& g, const Value& y)) {
  InputGradients gradients(required.size());
  for (int i = 0; i < y->inputs.size(); ++i) {
    if (!required[i]) continue;
    Value& gradient = gradients[i] = compute_input_gradient(i, g, y);
    if (y->input(i).result.has_same_type(y->result)) continue;
    // A scalar gradient represents all of y's elements.
    gradient = gradient->shape() == y->shape() ? sum(gradient) : multiply_no_nan(y->size(), std::move(gradient));
  }
  return gradients;
}

}  // namespace backflow
