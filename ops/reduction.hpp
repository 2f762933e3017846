// Helpers that the reductions share.
#pragma once

#include <functional>

#include "../engine/primitive/basic_ops.hpp"
#include "../engine/primitive/conversions.hpp"
#include "../engine/primitive/reduce.hpp"

namespace backflow {

/// A tensor, and the axes to reduce.
struct Reduction {
  Reduction(std::string_view op, const Value& x, const Axes& requested_axes, bool keep_dims)
      : op(op), x(x), axes(requested_axes.normalize(x.shape(), op)), keep_dims(keep_dims) {}

  /// The number of input elements per result element.
  Index count_reduced() const;
  /// The same, but it throws if there are none.
  Index count_nonempty() const;
  /// Reshapes a result whose reduced axes were kept to the shape that `keep_dims` specifies.
  Value reshape_result(const Value& result) const {
    return reshape_if_needed(result, get_reduced_shape(x.shape(), axes, keep_dims));
  }

  std::string_view op;
  const Value& x;
  std::vector<Index> axes;
  bool keep_dims;
};

/// A composite op over some axes of its one input.
struct DecomposedReduction : Primitive {
  DecomposedReduction(const char* name, std::vector<Index> axes) : Primitive(name), axes(std::move(axes)) {}
  std::vector<Index> get_attributes() const override { return axes; }
  std::vector<Index> axes;
};

/// The maximum finite value of `dtype`.
inline double get_max_finite(Dtype dtype) {
  return dispatch_dtype(dtype, []<class T>(T) { return double{std::numeric_limits<T>::max()}; });
}

/// `fast` where it is finite, and elsewhere the equivalent `compute_safe()`. The gradient is that of `fast`.
Value apply_overflow_fallback(const Value& fast, const std::function<Value()>& compute_safe);

}  // namespace backflow
