// layer_norm and attention.
#include <cmath>

#include "../../engine/support/throw_error.hpp"
#include "../creation.hpp"
#include "../math.hpp"
#include "../range_check.hpp"
#include "../reduction.hpp"
#include "../reductions.hpp"
#include "../shapes.hpp"
#include "networks.hpp"

namespace backflow {
namespace {

struct LayerNormOp final : Primitive {
  constexpr LayerNormOp() : Primitive("layer_norm") {}

  /// A second pass corrects the mean's rounding error, so that a constant row gives exactly 0.
  static Value compute_deviations(const Value& x) {
    const Value estimate = mean(x, -1, true);
    return x - (estimate + stop_gradient(mean(x - estimate, -1, true)));
  }
  static Value compute_inverse_stddev(const Value& deviations) {
    const Value fast = sqrt(sum(square(deviations), -1, true) / deviations.shape().back() + 1e-5);
    return 1 / apply_overflow_fallback(fast, [&] { return stddev(deviations, -1, true); });
  }

  Value decompose(std::span<const Value> x) const override {
    const Value centered = compute_deviations(x[0]);
    return centered * compute_inverse_stddev(centered);
  }

  /// dx = (g - mean g - y mean(g y)) / stddev.
  InputGradients compute_vjp(const Value& y, const Value& g, InputMask /*required*/) const override {
    return {(g - mean(g, -1, true) - y * mean(g * y, -1, true)) *
            compute_inverse_stddev(compute_deviations(y.inputs()[0]))};
  }
};

/// An additive mask, of 0 and -inf or -1e9, would otherwise select exactly the keys that it is meant to hide.
struct MaskCheck final : RangeCheck {
  constexpr MaskCheck() : RangeCheck("mask_check", std::numeric_limits<double>::max()) {}
  void throw_range_error(double element) const override {
    throw_error("attention",
                "the mask contains {}, but must be 1 where a query attends to a key and 0 elsewhere; for an additive "
                "mask, pass mask == 0",
                element);
  }
};

}  // namespace

Value layer_norm(const Value& x) {
  if (x.shape().empty()) throw_error("layer_norm", "got a scalar, but needs an axis to normalize");
  return x.size() == 0 ? make_identity(x) : make_node(singleton<LayerNormOp>, {&x, 1}, x.shape(), x.dtype());
}

Value attention(const Value& q, const Value& k, const Value& v, const AttentionOptions& options) {
  const auto get_length = [](const Value& x) { return x.shape().end()[-2]; };
  const bool are_sequences = q.shape().size() >= 2 && k.shape().size() >= 2 && v.shape().size() >= 2;
  if (!are_sequences || q.shape().back() != k.shape().back() || get_length(k) != get_length(v)) {
    throw_error("attention",
                "got q, k and v of shapes {}, {} and {}, but takes [..., time, width], with one width for q and k, "
                "and one time for k and v",
                q.shape(), k.shape(), v.shape());
  }
  const double scale = 1 / std::sqrt(std::max<Index>(q.shape().back(), 1));
  const Value scores = matmul(q * scale, transpose(k, -1, -2));
  Value mask = options.mask.is_null() ? Value() : singleton<MaskCheck>.apply(options.mask);
  if (options.causal) {
    const Value is_past = reshape(arange(get_length(k), q.dtype()), {1, get_length(k)}) <=
                          reshape(arange(get_length(q), q.dtype()), {get_length(q), 1});
    mask = mask.is_null() ? is_past : is_past & mask;
  }
  if (mask.is_null()) return matmul(softmax(scores), v);
  if (options.mask.is_null()) return matmul(softmax(where(mask, scores, -INFINITY)), v);
  mask = broadcast_if_needed(mask != 0, scores.shape());
  const Value has_unmasked_key = sum(mask, -1, true) > 0;
  return matmul(where(has_unmasked_key,
                      softmax(where(mask, scores, where(has_unmasked_key, -INFINITY, zeros({}, q.dtype())))), 0),
                v);
}

}  // namespace backflow
