// take, and its derivative scatter.
#pragma once

#include "../kernels/gather.hpp"
#include "primitive.hpp"

namespace backflow {

/// Copies rows out of a table. Its inputs are the table and the indices.
struct Take final : Primitive {
  explicit Take(Index axis)
      : Primitive("take", {.selects_part = true, .may_throw = true},
                  {.sensitive_inputs = 0b10, .selects_elements = true}),
        axis(axis) {}
  void run_kernel(const View& y, Views x) const override { gather_rows(y, x[0], x[1], axis); }
  Value compute_parts_vjp(const Value& x, std::span<const PartGradient> parts) const override;
  std::vector<Index> get_attributes() const override { return {axis}; }
  TilingRule get_tiling_rule(const Node& y) const override {
    return axis == 0 && y.input(1).size() > 1 ? TilingRule{TilingRule::parallel, 0b10} : TilingRule{};
  }
  Index axis;
};

}  // namespace backflow
