// The kernels of ops/networks/images.cpp.
#pragma once

#include "../tensor/view.hpp"

namespace backflow {

/// A window that slides over planes of height × width, with rows × columns output positions.
struct Windows {
  Index height, width, kernel_height, kernel_width, stride, padding;
  Index rows() const { return (height + 2 * padding - kernel_height) / stride + 1; }
  Index columns() const { return (width + 2 * padding - kernel_width) / stride + 1; }
};

/// For each plane and each kernel offset, `unfold` writes the input element at every output position.
/// `fold` adds those elements back to their source positions.
void unfold(const Windows& windows, const View& planes, const View& patches);
void fold(const Windows& windows, const View& patches, const View& planes);

/// `keys` holds groups of `size` rows of `inner` elements. Each column of a group selects its first maximum, or a NaN.
/// `gather_at_maxima` gathers those elements of `candidates`; `scatter_to_maxima` scatters them there, and zeroes the
/// others.
void gather_at_maxima(Index size, Index inner, const View& keys, const View& candidates, const View& selected);
void scatter_to_maxima(Index size, Index inner, const View& keys, const View& selected, const View& candidates);

}  // namespace backflow
