// The tensor interface that kernels use.
#pragma once

#include "buffer.hpp"
#include "tensor.hpp"

namespace backflow {

/// A non-owning view of a tensor, or of a range of its rows.
struct View {
  template <class T>
  T* elements() const {
    return static_cast<T*>(data);
  }
  /// Element i. A single element is broadcast.
  double at(Index i) const {
    if (size == 1) i = 0;
    return dtype == Dtype::f64 ? elements<double>()[i] : elements<float>()[i];
  }

  void* data;
  std::span<const Index> shape;
  Index size;
  Dtype dtype;
};
using Views = std::span<const View>;

inline View get_view(const Tensor& tensor) { return {tensor.data(), tensor.shape(), tensor.size(), tensor.dtype()}; }

/// The index of the first element that is NaN or infinite, or -1.
Index find_non_finite_index(const View& view);

/// The axes from `first` up to, but not including, `last`.
struct AxisRange {
  Index first, last;
};

/// A tensor viewed as [outer, length, inner], where `length` spans the axes from `first` up to `last`.
struct AxisPartition {
  AxisPartition(std::span<const Index> shape, Index first, Index last) {
    for (Index axis = 0; axis < first; ++axis) outer *= shape[axis];
    for (Index axis = first; axis < last; ++axis) length *= shape[axis];
    for (Index axis = last; axis < std::ssize(shape); ++axis) inner *= shape[axis];
  }
  Index outer = 1, length = 1, inner = 1;
};

}  // namespace backflow
