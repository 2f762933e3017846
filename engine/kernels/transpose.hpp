#pragma once

#include "../tensor/view.hpp"

namespace backflow {

/// Axis i of y is axis `axes[i]` of x.
void permute_axes(const View& y, const View& x, std::span<const Index> axes);

/// destination[j][i] = source[i][j] for a block of `row_count` by `column_count`. The strides are row strides.
void transpose_block(const double* source, Index source_stride, Index row_count, Index column_count,
                     double* destination, Index destination_stride);
void transpose_block(const float* source, Index source_stride, Index row_count, Index column_count, float* destination,
                     Index destination_stride);

}  // namespace backflow
