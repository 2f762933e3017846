// The Transpose op, which matmul also uses.
#pragma once

#include <algorithm>

#include "../engine/kernels/transpose.hpp"
#include "../engine/primitive/primitive.hpp"

namespace backflow {

struct Transpose final : Primitive {
  explicit Transpose(std::vector<Index> axes)
      : Primitive("transpose", {}, {.selects_elements = true, .is_foldable = true}), axes(std::move(axes)) {}
  void run_kernel(const View& y, Views x) const override { permute_axes(y, x[0], axes); }
  InputGradients compute_vjp(const Value& y, const Value& g, InputMask required) const override;
  Index get_view_offset(const Tensor& y, const Tensor& /*x*/) const override {
    return std::ranges::max(y.shape()) == y.size() ? 0 : -1;
  }
  std::vector<Index> get_attributes() const override { return axes; }
  TilingRule get_tiling_rule(const Node& /*y*/) const override {
    return axes[0] == 0 ? TilingRule{TilingRule::parallel, 1} : TilingRule{};
  }

  /// Whether it swaps the last two axes and no others.
  bool swaps_last_two_axes() const {
    return std::ranges::is_sorted(std::span(axes).first(axes.size() - 1)) && axes.back() + 2 == std::ssize(axes);
  }

  std::vector<Index> axes;  // These are the input's axes, in their new order.
};

}  // namespace backflow
