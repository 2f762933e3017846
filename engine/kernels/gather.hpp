#pragma once

#include <bit>

#include "../tensor/view.hpp"

namespace backflow {

/// Copies the rows of `table` at `indices` along `axis`.
void gather_rows(const View& y, const View& table, const View& indices, Index axis);
/// Sets y to zeros, and adds rows into it. `pairs` alternates rows and their indices.
void scatter_rows(const View& y, Views pairs, Index axis);

[[noreturn]] void throw_index_error(double index, Index size, std::string_view op, std::string_view index_name);

/// Element i of `indices`, which must be an integer below `size`.
inline Index read_index(const View& indices, Index i, Index size, std::string_view op, std::string_view index_name) {
  const double index = indices.dtype == Dtype::f64 ? indices.elements<double>()[i] : indices.elements<float>()[i];
  const double shifted = index + 0x1p52;  // An integer is now in the low bits.
  const std::uint64_t integer = std::bit_cast<std::uint64_t>(shifted) - std::bit_cast<std::uint64_t>(0x1p52);
  if (integer >= static_cast<std::uint64_t>(size) || shifted - 0x1p52 != index)
    throw_index_error(index, size, op, index_name);
  return static_cast<Index>(integer);
}

}  // namespace backflow
