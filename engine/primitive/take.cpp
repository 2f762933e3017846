#include "take.hpp"

#include <map>

#include "basic_ops.hpp"

namespace backflow {
namespace {

/// Adds rows into a table of zeros. Its inputs alternate rows and their indices.
struct Scatter final : Primitive {
  explicit Scatter(Index axis) : Primitive("scatter", {}, {.sensitive_inputs = 0xAAAAAAAA}), axis(axis) {}
  void run_kernel(const View& y, Views x) const override { scatter_rows(y, x, axis); }
  InputGradients compute_vjp(const Value& y, const Value& g, InputMask required) const override {
    InputGradients gradients(required.size());
    for (std::size_t i = 0; i < required.size(); i += 2) {
      if (required[i]) gradients[i] = take(g, y.inputs()[i + 1], axis);
    }
    return gradients;
  }
  std::vector<Index> get_attributes() const override { return {axis}; }
  Index axis;
};

}  // namespace

Value Take::compute_parts_vjp(const Value& x, std::span<const PartGradient> parts) const {
  std::map<Index, std::vector<Value>> inputs_by_axis;
  for (const auto& [part, gradient] : parts) {
    inputs_by_axis[get_op_as<Take>(part.node())->axis].append_range(std::array{gradient, part.inputs()[1]});
  }
  Value total;
  for (const auto& [part_axis, inputs] : inputs_by_axis)
    accumulate_gradient(total, make_node(make_op<Scatter>(part_axis), inputs, x.shape(), x.dtype()));
  return total;
}

Value take(const Value& x, const Value& indices, Index axis) {
  axis = normalize_axis(x.shape(), axis, "take");
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  return make_node(make_op<Take>(axis), std::array{x, indices}, shape, x.dtype());
}

}  // namespace backflow
