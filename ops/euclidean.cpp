// The gradient of x is g x / (divisor y), which is defined as 0 at the origin. Differentiating that definition would
// give an incorrect 0. If g is 0 there too, then g / y tends to dg/dy, and the second derivative is dg/dy / divisor.
// Otherwise it does not exist.
#include "euclidean.hpp"

#include <cmath>

#include "../engine/primitive/elementwise.hpp"
#include "../engine/primitive/slice_concat.hpp"
#include "../engine/support/scratch_vector.hpp"
#include "math.hpp"
#include "reduction.hpp"
#include "reductions.hpp"

namespace backflow {
namespace {

template <class T>
T compute_length_gradient(const T& y, const T& g, const T& x, Index divisor) {
  const auto is_origin = y == 0;
  return multiply_no_nan(where(is_origin, 0, g / divisor), x / where(is_origin, 1, y));
}

struct Hypot : Formula<2> {
  static constexpr std::string_view name = "hypot";
  static constexpr unsigned sensitive_inputs = all_inputs;  // hypot(inf, NaN) is inf.
  static double compute_value(double a, double b) { return std::hypot(a, b); }
  template <class T>
  static T compute_input_gradient(int i, const T& g, const T& y, const T& a, const T& b) {
    if constexpr (std::same_as<T, Value>) return differentiate_euclidean_length(y, g, i == 0 ? a : b, 1);
    return compute_length_gradient(y, g, i == 0 ? a : b, 1);
  }
};

/// dv/dy for each element of v, by forward-mode differentiation through at most `depth` levels of elementwise ops and
/// copies. It is NaN where it is unknown, and a null value represents zeros.
Value compute_tangent(const Value& v, const Value& y, int depth) {
  const Node& node = v.node();
  const auto get_node = [](const Value& x) { return &x.node(); };
  const auto make_constant = [&](double element) {
    return broadcast_if_needed(full({}, element, v.dtype()), v.shape());
  };
  if (node.op->is_equivalent(*y->op) && std::ranges::equal(node.inputs, y->inputs, {}, get_node, get_node))
    return make_constant(1);
  if (std::ranges::contains(y.inputs(), &node, get_node)) return make_constant(NAN);
  if (node.inputs.empty() || !node.op->traits.is_differentiable) return {};
  const bool is_copy =
      (selects_elements(node) && node.inputs.size() == 1) || get_op_as<Concat>(node) || get_view_offset(node) == 0;
  const bool is_smooth = node.op->traits.is_elementwise && node.op != &singleton<ElementwiseOp<Hypot>>;
  if (depth == 0 || !(is_copy || is_smooth)) return make_constant(NAN);

  std::vector<Value> inputs(node.inputs.begin(), node.inputs.end());
  if (is_copy) {
    for (Value& x : inputs) {
      const Value tangent = compute_tangent(x, y, depth - 1);
      x = tangent.is_null() ? zeros(x.shape(), x.dtype()) : tangent;
    }
    return reapply_op(node, inputs);
  }
  for (Value& x : inputs) x = broadcast_if_needed(x, v.shape());  // A scalar input would get the sum of its partials.
  std::vector<Value> tangents;
  ScratchVector<bool> required;
  for (const Value& x : node.inputs)
    required.push_back(!tangents.emplace_back(compute_tangent(x, y, depth - 1)).is_null());
  if (!std::ranges::contains(required, true)) return {};
  const InputGradients partials = node.op->compute_vjp(reapply_op(node, inputs), ones({}, v.dtype()), required);
  Value tangent_sum;
  for (int i = 0; i < required.size(); ++i) {
    if (required[i]) accumulate_gradient(tangent_sum, multiply_no_nan(partials[i], tangents[i]));
  }
  return broadcast_if_needed(tangent_sum, v.shape());
}

/// It returns its first input, the gradient of x, and adds the derivative of that at the origin. The other inputs are
/// x, g and y.
struct OriginLimit final : Primitive {
  explicit OriginLimit(Index divisor) : Primitive("origin_limit"), divisor(divisor) {}
  Value decompose(std::span<const Value> x) const override { return x[0]; }
  std::vector<Index> get_attributes() const override { return {divisor}; }

  InputGradients compute_vjp(const Value& result, const Value& cotangent, InputMask required) const override {
    const Value& g = result.inputs()[2];
    const Value& y = result.inputs()[3];
    const bool may_be_at_origin = y->flags.is_placeholder || y.size() == 0 || !(min_of(y).item() > 0);
    if (!required[1] || !may_be_at_origin) return {cotangent};
    // compute_tangent reads the inputs of the nodes that it constructs.
    const ScopedOverride enable_grad(context.grad_enabled, true);
    const Value zero = zeros({}, y.dtype());
    const Value tangent = compute_tangent(g, y, 8);
    const Value limit = where(g == 0, tangent.is_null() ? zero : tangent / divisor, NAN);
    return {cotangent, multiply_no_nan(cotangent, where(y == 0, limit, zero))};
  }

  Index divisor;
};

}  // namespace

Value hypot(Value x, Value y) { return apply_formula<Hypot>(x, y); }

Value differentiate_euclidean_length(const Value& y, const Value& g, const Value& x, Index divisor) {
  Value gradient = compute_length_gradient(y, g, x, divisor);
  if (!context.grad_enabled) return gradient;
  const std::array inputs{gradient, broadcast_if_needed(x, gradient.shape()), g, y};
  return make_node(make_op<OriginLimit>(divisor), inputs, gradient.shape(), gradient.dtype());
}

}  // namespace backflow
