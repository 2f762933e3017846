#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/kernels/transpose.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>

#include "../support/scratch_vector.hpp"
#include "pack-inl.hpp"
#include "transpose.hpp"

HWY_BEFORE_NAMESPACE();
namespace backflow::HWY_NAMESPACE {
namespace {

template <class T>
constexpr Index tile_size = HWY_TARGET == HWY_SCALAR ? 1 : 16 / sizeof(T);

/// Transposes a square tile of 128-bit rows.
template <class T>
void transpose_tile(const T* source, [[maybe_unused]] Index source_stride, T* destination,
                    [[maybe_unused]] Index destination_stride) {
#if HWY_TARGET == HWY_SCALAR
  *destination = *source;
#else
  const hn::Full128<T> tag;
  const auto load_row = [&](Index i) HWY_ATTR { return hn::LoadU(tag, source + i * source_stride); };
  const auto store_interleaved = [&](auto a, auto b, Index i) HWY_ATTR {
    hn::StoreU(hn::InterleaveLower(tag, a, b), tag, destination + i * destination_stride);
    hn::StoreU(hn::InterleaveUpper(tag, a, b), tag, destination + (i + 1) * destination_stride);
  };
  if constexpr (tile_size<T> == 2) {
    store_interleaved(load_row(0), load_row(1), 0);
  } else {
    const auto a = load_row(0), b = load_row(1), c = load_row(2), d = load_row(3);
    store_interleaved(hn::InterleaveLower(tag, a, c), hn::InterleaveLower(tag, b, d), 0);
    store_interleaved(hn::InterleaveUpper(tag, a, c), hn::InterleaveUpper(tag, b, d), 2);
  }
#endif
}

/// Processes blocks of 16 rows, so that both loads and stores use full cache lines.
template <class T>
HWY_FLATTEN void transpose_typed(const T* source, Index source_stride, Index row_count, Index column_count,
                                 T* destination, Index destination_stride) {
  const Index tiled_row_count = row_count - row_count % tile_size<T>;
  const Index tiled_column_count = column_count - column_count % tile_size<T>;
  for (Index first_row = 0; first_row < tiled_row_count; first_row += 16) {
    for (Index j = 0; j < tiled_column_count; j += tile_size<T>) {
      for (Index i = first_row; i < std::min(first_row + 16, tiled_row_count); i += tile_size<T>) {
        transpose_tile(source + i * source_stride + j, source_stride, destination + j * destination_stride + i,
                       destination_stride);
      }
    }
  }
  for (Index j = tiled_column_count; j < column_count; ++j) {
    for (Index i = 0; i < tiled_row_count; ++i) destination[j * destination_stride + i] = source[i * source_stride + j];
  }
  for (Index i = tiled_row_count; i < row_count; ++i) {
    for (Index j = 0; j < column_count; ++j) destination[j * destination_stride + i] = source[i * source_stride + j];
  }
}

}  // namespace
}  // namespace backflow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace backflow {

void transpose_block(const double* source, Index source_stride, Index row_count, Index column_count,
                     double* destination, Index destination_stride) {
  BACKFLOW_DISPATCH(transpose_typed<double>)(source, source_stride, row_count, column_count, destination,
                                             destination_stride);
}
void transpose_block(const float* source, Index source_stride, Index row_count, Index column_count, float* destination,
                     Index destination_stride) {
  BACKFLOW_DISPATCH(transpose_typed<float>)(source, source_stride, row_count, column_count, destination,
                                            destination_stride);
}

namespace {

/// An axis of the result, and its stride in the input.
struct StridedAxis {
  Index length, stride;
};

/// Fills the result along `axes`, and returns the end of the written range.
template <class T>
T* permute(std::span<const StridedAxis> axes, const T* source, T* destination) {
  const auto [length, stride] = axes[0];
  if (axes.size() == 1 && stride == 1) return std::copy_n(source, length, destination);
  if (axes.size() == 2 && stride == 1) {
    transpose_block(source, axes[1].stride, axes[1].length, length, destination, axes[1].length);
    return destination + length * axes[1].length;
  }
  for (Index i = 0; i < length; ++i) {
    if (axes.size() == 1) {
      *destination++ = source[i * stride];
    } else {
      destination = permute(axes.subspan(1), source + i * stride, destination);
    }
  }
  return destination;
}

}  // namespace

void permute_axes(const View& y, const View& x, std::span<const Index> axes) {
  ScratchVector<StridedAxis> strided;  // Axes that remain adjacent are merged.
  for (const Index axis : axes) {
    const StridedAxis next{x.shape[axis], AxisPartition(x.shape, axis, axis + 1).inner};
    const bool is_contiguous = !strided.empty() && strided.end()[-1].stride == next.length * next.stride;
    const Index merged_length = is_contiguous ? strided.pop_back().length : 1;
    strided.push_back({merged_length * next.length, next.stride});
  }
  dispatch_dtype(y.dtype, [&]<class T>(T) { permute<T>(strided, x.elements<T>(), y.elements<T>()); });
}

}  // namespace backflow
#endif
