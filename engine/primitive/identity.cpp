// Ops that keep the elements, and change their shape, dtype or graph.
#include <algorithm>

#include "../support/throw_error.hpp"
#include "basic_ops.hpp"
#include "columns.hpp"
#include "conversions.hpp"

namespace backflow {
namespace {

struct StopGradient final : AliasOp {
  constexpr StopGradient() : AliasOp("stop_gradient", {.is_differentiable = false}) {}
};

struct Reshape final : Primitive {
  constexpr Reshape() : Primitive("reshape", {}, {.selects_elements = true}) {}
  Index get_view_offset(const Tensor& /*y*/, const Tensor& /*x*/) const override { return 0; }
  InputGradients compute_vjp(const Value& y, const Value& g, InputMask /*required*/) const override {
    return {reshape_if_needed(g, y->input(0).shape())};
  }
};

struct AsType final : Primitive {
  constexpr AsType() : Primitive("astype", {}, {.selects_elements = true}) {}
  NodeFlags get_result_flags(NodeFlags inherited) const override {
    inherited.is_weakly_typed = false;
    return inherited;
  }
  void run_kernel(const View& y, Views x) const override {
    if (y.dtype == Dtype::f32) {
      std::copy_n(x[0].elements<double>(), y.size, y.elements<float>());
    } else {
      std::copy_n(x[0].elements<float>(), y.size, y.elements<double>());
    }
  }
  InputGradients compute_vjp(const Value& y, const Value& g, InputMask /*required*/) const override {
    return {cast_if_needed(g, y->input(0).dtype())};
  }
  Index get_view_offset(const Tensor& y, const Tensor& x) const override { return y.dtype() == x.dtype() ? 0 : -1; }
  TilingRule get_tiling_rule(const Node& /*y*/) const override { return {TilingRule::parallel, 1}; }
};

}  // namespace

bool is_cast(const Node& y) { return get_op_as<AsType>(y) != nullptr; }

Value stop_gradient(const Value& x) {
  if (x->flags.is_placeholder) return make_node(singleton<StopGradient>, {&x, 1}, x.shape(), x.dtype());
  if (ColumnNames columns = get_columns(x); !columns.names.empty()) return detach(x, make_op<Data>(std::move(columns)));
  return make_leaf(singleton<StopGradient>, x->result.to_compact(), {.is_weakly_typed = x->flags.is_weakly_typed});
}

Value reshape(const Value& x, Shape shape) {
  if (const auto inferred = std::ranges::find(shape, -1); inferred != shape.end()) {
    *inferred = 1;
    const Index known_size = count_elements(shape, "reshape");
    if (known_size == 0 || x.size() % known_size != 0) {
      *inferred = -1;
      throw_error("reshape", "cannot infer the size -1 to reshape {} to {}", x.shape(), shape);
    }
    *inferred = x.size() / known_size;
  }
  if (const Index size = count_elements(shape, "reshape"); size != x.size()) {
    throw_error("reshape", "the shape {} has {} elements, but {} has {}", x.shape(), x.size(), shape, size);
  }
  return make_node(singleton<Reshape>, {&x, 1}, shape, x.dtype());
}

Value reshape_if_needed(const Value& x, const Shape& shape) { return shape == x.shape() ? x : reshape(x, shape); }

Value astype(const Value& x, Dtype dtype) { return make_node(singleton<AsType>, {&x, 1}, x.shape(), dtype); }

Value cast_if_needed(const Value& x, Dtype dtype) {
  return x.dtype() == dtype && !x->flags.is_weakly_typed ? x : astype(x, dtype);
}

}  // namespace backflow
