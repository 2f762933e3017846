// slice and concat, each of which is the derivative of the other.
#pragma once

#include "primitive.hpp"

namespace backflow {

/// The result's shape gives the length.
struct Slice final : Primitive {
  Slice(Index axis, Index begin)
      : Primitive("slice", {.selects_part = true}, {.selects_elements = true}), axis(axis), begin(begin) {}
  void run_kernel(const View& y, Views x) const override;
  Value compute_parts_vjp(const Value& x, std::span<const PartGradient> parts) const override;
  Index get_view_offset(const Tensor& y, const Tensor& x) const override;
  std::vector<Index> get_attributes() const override { return {axis, begin}; }
  TilingRule get_tiling_rule(const Node& /*y*/) const override {
    return axis > 0 ? TilingRule{TilingRule::parallel, 1} : TilingRule{};
  }

  Index axis, begin;
};

/// Writes input i from `begins[i]` on, along an axis. Unless the inputs partition it, gaps are 0 and overlaps add.
struct Concat final : Primitive {
  Concat(Index axis, std::vector<Index> begins, bool is_partition)
      : Primitive("concat"), axis(axis), begins(std::move(begins)), is_partition(is_partition) {}
  void run_kernel(const View& y, Views x) const override;
  InputGradients compute_vjp(const Value& y, const Value& g, InputMask required) const override;
  std::vector<Index> get_attributes() const override;
  TilingRule get_tiling_rule(const Node& y) const override;

  Index axis;
  std::vector<Index> begins;
  bool is_partition;
};

/// A part may lack the axis, and then has the length 1 along it.
Value slice_unchecked(const Value& x, Index axis, Index begin, const Shape& shape);
Value concat_unchecked(std::span<const Value> parts, Index axis, const Shape& shape);

}  // namespace backflow
