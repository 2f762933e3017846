// softmax, log_softmax and logsumexp. Where one logit dominates, its probability rounds to 1, and all of the
// information is in the difference from 1. So the formulas here never form that difference by subtracting.
#include <cmath>

#include "math.hpp"
#include "reduction.hpp"
#include "reductions.hpp"

namespace backflow {
namespace {

/// x minus its maximum, which keeps exp from overflowing. An infinite logit is clamped to the largest finite value.
struct ShiftedLogits {
  ShiftedLogits(const Value& logits, const std::vector<Index>& axes) {
    const double max_finite = get_max_finite(logits.dtype());
    const Value x = min(logits, max_finite);
    max_logit = x.size() == 0 ? sum(x, axes, true) : max_of(x, axes, true);
    z = x - max(max_logit, -max_finite);
  }

  /// ln Σ e^z. With a unique maximum, that is ln(1 + non_max_sum).
  Value compute_log_sum(const std::vector<Index>& axes) const {
    const Value e = exp(z);
    const Value total = sum(e, axes, true);
    const Value non_max_sum = sum(where(z == 0, 0, e), axes, true);
    return where(abs(total - 1) < 0.5, log1p(non_max_sum), log(total));
  }

  Value max_logit, z;
};

struct Softmax final : DecomposedReduction {
  explicit Softmax(std::vector<Index> axes) : DecomposedReduction("softmax", std::move(axes)) {}

  Value decompose(std::span<const Value> x) const override {
    const Value e = exp(ShiftedLogits(x[0], axes).z);
    return e * (1 / sum(e, axes, true));
  }

  /// dx = p (g - Σ p g). Adding a constant to g changes nothing, so the most probable element's g is subtracted first.
  InputGradients compute_vjp(const Value& p, const Value& g, InputMask /*required*/) const override {
    const Value relative = g - stop_gradient(sum(where(p > 0.75, g, 0), axes, true));
    return {multiply_no_nan(relative - sum(multiply_no_nan(relative, p), axes, true), p)};
  }
};

struct LogSoftmax final : DecomposedReduction {
  explicit LogSoftmax(std::vector<Index> axes) : DecomposedReduction("log_softmax", std::move(axes)) {}

  Value decompose(std::span<const Value> x) const override {
    const ShiftedLogits shifted(x[0], axes);
    return shifted.z - shifted.compute_log_sum(axes);
  }

  /// dx = g - p Σg = g (1 - p) - p (Σg - g), where p = e^y.
  InputGradients compute_vjp(const Value& y, const Value& g, InputMask /*required*/) const override {
    return {multiply_no_nan(g - sum(g, axes, true), exp(y)) - multiply_no_nan(g, expm1(y))};
  }
};

struct LogSumExp final : DecomposedReduction {
  explicit LogSumExp(std::vector<Index> axes) : DecomposedReduction("logsumexp", std::move(axes)) {}

  Value decompose(std::span<const Value> x) const override {
    const Value log_sum = ShiftedLogits(x[0], axes).compute_log_sum(axes);
    return x[0].size() == 0 ? log_sum : max_of(x[0], axes, true) + log_sum;
  }

  /// The derivatives are the softmax; but where all logits are -inf, they are 0.
  InputGradients compute_vjp(const Value& y, const Value& g, InputMask /*required*/) const override {
    const Value& x = y.inputs()[0];
    const Value is_empty = y == -INFINITY;
    const Value logits = where(is_empty, 0, x);
    return {
        multiply_no_nan(where(is_empty, 0, g), make_node(make_op<Softmax>(axes), {&logits, 1}, x.shape(), x.dtype()))};
  }
};

}  // namespace

Value softmax(const Value& x, Index axis) {
  return make_node(make_op<Softmax>(Axes(axis).normalize(x.shape(), "softmax")), {&x, 1}, x.shape(), x.dtype());
}

Value log_softmax(const Value& x, Index axis) {
  return make_node(make_op<LogSoftmax>(Axes(axis).normalize(x.shape(), "log_softmax")), {&x, 1}, x.shape(), x.dtype());
}

Value logsumexp(const Value& x, const Axes& axes, bool keep_dims) {
  const Reduction reduction("logsumexp", x, axes, keep_dims);
  const Shape kept_shape = get_reduced_shape(x.shape(), reduction.axes, true);
  return reduction.reshape_result(make_node(make_op<LogSumExp>(reduction.axes), {&x, 1}, kept_shape, x.dtype()));
}

}  // namespace backflow
