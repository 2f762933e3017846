// Means, variances and norms, composed from sums. Each stays in range wherever its result does.
#include "reductions.hpp"

#include <cmath>

#include "../engine/support/throw_error.hpp"
#include "euclidean.hpp"
#include "math.hpp"
#include "reduction.hpp"

namespace backflow {
namespace {

/// Its inputs are a fast formula, and an equivalent overflow-safe one that is used where the first overflows.
struct Fallback final : Primitive {
  constexpr Fallback() : Primitive("fallback", {}, {.is_fallback = true}) {}
  Value decompose(std::span<const Value> x) const override { return where(abs(x[0]) < INFINITY, x[0], x[1]); }
  InputGradients compute_vjp(const Value& /*y*/, const Value& g, InputMask /*required*/) const override { return {g}; }
};

/// Subtracting the first element first makes equal elements exactly 0, and a large offset harmless.
Value subtract_mean(const Value& x, const std::vector<Index>& axes) {
  Value first = stop_gradient(x);
  for (const Index axis : axes) first = slice(first, 0, 1, axis);
  const Value offsets = x - first;
  return offsets - mean(offsets, axes, true);
}

/// y = √(Σx² / n), where n is 1 for a norm. The axes are kept.
struct EuclideanLength final : DecomposedReduction {
  EuclideanLength(const char* name, std::vector<Index> axes, Index divisor)
      : DecomposedReduction(name, std::move(axes)), divisor(divisor) {}

  /// It is scaled, so that the squares neither overflow nor underflow.
  Value decompose(std::span<const Value> x) const override {
    if (x[0].size() == 0) return sum(x[0], axes, true);
    const double limit = x[0].dtype() == Dtype::f64 ? 0x1p1000 : 0x1p100;
    const Value scale = clamp(max_of(abs(x[0]), axes, true), 1 / limit, limit);
    return scale * sqrt(sum(square(x[0] / scale), axes, true) / divisor);
  }

  InputGradients compute_vjp(const Value& y, const Value& g, InputMask /*required*/) const override {
    return {differentiate_euclidean_length(y, g, y.inputs()[0], divisor)};
  }

  Index divisor;
};

Value compute_euclidean_length(const char* name, const Value& x, const Reduction& reduction, Index divisor) {
  const Shape kept_shape = get_reduced_shape(x.shape(), reduction.axes, true);
  return reduction.reshape_result(
      make_node(make_op<EuclideanLength>(name, reduction.axes, divisor), {&x, 1}, kept_shape, x.dtype()));
}

}  // namespace

Value apply_overflow_fallback(const Value& fast, const std::function<Value()>& compute_safe) {
  if (!fast->flags.is_placeholder && find_non_finite_index(get_view(fast->result)) < 0) return fast;
  const Value safe = stop_gradient(compute_safe());
  if (!fast->flags.is_placeholder && fast.size() == 1 && find_non_finite_index(get_view(safe->result)) >= 0)
    return fast;  // `safe` is not finite either.
  return make_node(singleton<Fallback>, std::array{fast, safe}, fast.shape(), fast.dtype());
}

Index Reduction::count_reduced() const {
  Index product = 1;
  for (const Index axis : axes) product *= x.shape()[axis];
  return product;
}

Index Reduction::count_nonempty() const {
  if (count_reduced() == 0) throw_error(op, "got no elements: the shape is {}", x.shape());
  return count_reduced();
}

Value mean(const Value& x, const Axes& axes, bool keep_dims) {
  const Index n = Reduction("mean", x, axes, keep_dims).count_nonempty();
  return apply_overflow_fallback(sum(x, axes, keep_dims) / n, [&] {
    const double scale = std::exp2(std::ceil(std::log2(n)));  // Dividing by a power of 2 is exact.
    return sum(stop_gradient(x) / scale, axes, keep_dims) / n * scale;
  });
}

Value variance(const Value& x, const Axes& axes, bool keep_dims) {
  const Reduction reduction("variance", x, axes, keep_dims);
  const Index n = reduction.count_nonempty();
  const Value deviations = subtract_mean(x, reduction.axes);
  return apply_overflow_fallback(sum(square(deviations), axes, keep_dims) / n, [&] {
    return square(compute_euclidean_length("stddev", stop_gradient(deviations), reduction, n));
  });
}

/// Halving first keeps the differences in range.
Value stddev(const Value& x, const Axes& axes, bool keep_dims) {
  const Reduction reduction("stddev", x, axes, keep_dims);
  const Index n = reduction.count_nonempty();
  return 2 * compute_euclidean_length("stddev", subtract_mean(x * 0.5, reduction.axes), reduction, n);
}

Value norm(const Value& x, const Axes& axes, bool keep_dims) {
  return compute_euclidean_length("norm", x, Reduction("norm", x, axes, keep_dims), 1);
}

}  // namespace backflow
