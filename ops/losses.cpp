#include "losses.hpp"

#include <algorithm>

#include "../engine/primitive/basic_ops.hpp"
#include "../engine/primitive/conversions.hpp"
#include "../engine/primitive/take.hpp"
#include "../engine/support/throw_error.hpp"
#include "math.hpp"
#include "range_check.hpp"
#include "reductions.hpp"

namespace backflow {
namespace {

struct ProbabilityCheck final : RangeCheck {
  constexpr ProbabilityCheck() : RangeCheck("probabilities", 1) {}
  void throw_range_error(double label) const override {
    throw_error("binary_cross_entropy", "the label {} is out of range; labels must be in [0, 1]", label);
  }
};

struct OneHot final : Primitive {
  explicit OneHot(std::string_view caller)
      : Primitive("one_hot", {.is_differentiable = false, .may_throw = true}, {.sensitive_inputs = all_inputs}),
        caller(caller) {}
  static Value apply(std::string_view caller, const Value& labels, const Shape& shape, Dtype dtype) {
    return make_node(make_op<OneHot>(caller), {&labels, 1}, shape, dtype);
  }
  TilingRule get_tiling_rule(const Node& y) const override {
    return y.input(0).size() > 1 ? TilingRule{TilingRule::parallel, 1} : TilingRule{};
  }
  void run_kernel(const View& y, Views x) const override {
    const Index class_count = y.shape.back();
    dispatch_dtype(y.dtype, [&]<class T>(T) {
      std::fill_n(y.elements<T>(), y.size, T{0});
      for (Index i = 0; i < x[0].size; ++i) {
        y.elements<T>()[i * class_count + read_index(x[0], i, class_count, caller, "label")] = 1;
      }
    });
  }
  std::string_view caller;
};

void require_matching_shapes(std::string_view op, const Value& prediction, const Value& target) {
  if (prediction.shape() != target.shape() && !prediction.shape().empty() && !target.shape().empty()) {
    throw_error(op, "got the shapes {} and {}, which must be equal; reshape one to match the other", prediction.shape(),
                target.shape());
  }
  if (prediction.size() == 0 || target.size() == 0) throw_error(op, "got no elements");
}

Value compute_residual(std::string_view op, const Value& prediction, const Value& target) {
  require_matching_shapes(op, prediction, target);
  return prediction - target;
}

}  // namespace

Value mse(const Value& prediction, const Value& target) {
  return mean(square(compute_residual("mse", prediction, target)));
}
Value mae(const Value& prediction, const Value& target) {
  return mean(abs(compute_residual("mae", prediction, target)));
}
Value huber(const Value& prediction, const Value& target) { return huber(prediction, target, 1); }

Value huber(const Value& prediction, const Value& target, double delta) {
  if (!(delta > 0)) throw_error("huber", "delta={} must be positive", delta);
  const Value r = compute_residual("huber", prediction, target);
  const Value magnitude = abs(r);
  return mean(where(magnitude <= delta, 0.5 * square(r), delta * (magnitude - 0.5 * delta)));
}

/// softplus(z) - y z, as softplus(-|z|) + (1 - y) z for z >= 0, to avoid cancellation in either tail.
Value binary_cross_entropy(const Value& logits, const Value& labels) {
  require_matching_shapes("binary_cross_entropy", logits, labels);
  const Value y = singleton<ProbabilityCheck>.apply(cast_if_needed(labels, logits.dtype()));
  const Value is_nonnegative = logits >= 0;
  return mean(softplus((1 - 2 * is_nonnegative) * logits) + multiply_no_nan(is_nonnegative - y, logits));
}

Value cross_entropy(const Value& logits, const Value& labels) {
  const Shape& shape = logits.shape();
  if (shape.empty() || !(std::ranges::equal(std::span(shape).first(shape.size() - 1), labels.shape()) ||
                         (shape.size() == 1 && labels.size() == 1))) {
    throw_error("cross_entropy", "got logits of shape {} and labels of shape {}; logits [n, classes] need labels [n]",
                shape, labels.shape());
  }
  if (logits.size() == 0) throw_error("cross_entropy", "got no elements: the shape is {}", shape);
  const Value label_mask = OneHot::apply("cross_entropy", labels, shape, logits.dtype());
  return mean(sum(multiply_no_nan(-label_mask, log_softmax(logits)), -1));
}

Value one_hot(const Value& labels, Index classes) {
  if (classes < 1) throw_error("one_hot", "classes={} must be at least 1", classes);
  Shape shape = labels.shape();
  shape.push_back(classes);
  return OneHot::apply("one_hot", labels, shape, labels.dtype());
}

}  // namespace backflow
