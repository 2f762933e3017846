// Comparisons, and ops that select. They select a gradient and never multiply it, and they propagate NaN.
#include "../engine/primitive/conversions.hpp"
#include "../engine/primitive/elementwise.hpp"
#include "math.hpp"

namespace backflow {

struct Comparison : Formula<2> {
  static constexpr bool is_differentiable = false;
  static constexpr unsigned sensitive_inputs = all_inputs;
};

struct Less : Comparison {
  static constexpr std::string_view name = "less";
  static auto compute_value(const auto& a, const auto& b) { return where(a < b, 1, 0); }
};
Value operator<(Value a, Value b) { return apply_formula<Less>(a, b); }
Value operator>(Value a, Value b) { return std::move(b) < std::move(a); }

struct LessEqual : Comparison {
  static constexpr std::string_view name = "less_equal";
  static auto compute_value(const auto& a, const auto& b) { return where(a <= b, 1, 0); }
};
Value operator<=(Value a, Value b) { return apply_formula<LessEqual>(a, b); }
Value operator>=(Value a, Value b) { return std::move(b) <= std::move(a); }

struct Equal : Comparison {
  static constexpr std::string_view name = "equal";
  static auto compute_value(const auto& a, const auto& b) { return where(a == b, 1, 0); }
};
Value operator==(Value a, Value b) { return apply_formula<Equal>(a, b); }

struct NotEqual : Comparison {
  static constexpr std::string_view name = "not_equal";
  static auto compute_value(const auto& a, const auto& b) { return where(a == b, 0, 1); }
};
Value operator!=(Value a, Value b) { return apply_formula<NotEqual>(a, b); }
Value is_nan(const Value& x) { return x != Value(x); }

struct Where : Formula<3> {
  static constexpr std::string_view name = "where";
  static auto compute_value(const auto& condition, const auto& if_true, const auto& if_false) {
    return where(condition == 0, if_false, if_true);
  }
  static Value compute_input_gradient(int i, const Value& g, const Value& /*y*/, const Value& condition,
                                      const auto&... /*branches*/) {
    return i == 0 ? zeros({}, g.dtype()) : i == 1 ? where(condition, g, 0) : where(condition, 0, g);
  }
  static bool depends_on_input(const Node& y, int i, Index element) {
    return i == (y.input(0).result.at(element) != 0 ? 1 : 2);
  }
};
Value where(Value condition, Value if_true, Value if_false) {
  const bool is_comparison = !condition->op->traits.is_differentiable && condition->op->traits.is_elementwise;
  if (!is_comparison) condition = std::move(condition) != 0;
  const Value& dtype_source = if_true->flags.is_weakly_typed ? if_false : if_true;
  if (!dtype_source->flags.is_weakly_typed && !condition->flags.is_weakly_typed)
    condition = cast_if_needed(condition, dtype_source.dtype());
  return apply_formula<Where>(condition, if_true, if_false);
}

/// g, but 0 where x <= 0: the gradient of relu in one instruction.
struct IfPositive : Formula<2> {
  static constexpr std::string_view name = "if_positive";
  static constexpr unsigned sensitive_inputs = 0b10;
  static constexpr bool is_cheap = true;
  static auto compute_value(const auto& g, const auto& x) { return zero_if(x <= 0, g); }
  template <class T>
  static T compute_input_gradient(int i, const T& g, const T& /*y*/, const T& /*a*/, const T& x) {
    return evaluate<IfPositive>(i == 0 ? g : T(0), x);
  }
};

/// y = max(x, 0), with the derivative 0 at 0.
struct Relu : Formula<1> {
  static constexpr std::string_view name = "relu";
  static constexpr bool derivative_may_raise = false;
  static auto compute_value(const auto& x) { return zero_if(x <= 0, x); }
  static auto compute_input_gradient(int /*i*/, const auto& g, const auto& y, const auto& /*x*/) {
    return evaluate<IfPositive>(g, y);
  }
};
Value relu(Value x) { return apply_formula<Relu>(x); }

/// y = |x|, with the derivative 0 at 0.
struct Abs : Formula<1> {
  static constexpr std::string_view name = "abs";
  static auto compute_value(const auto& x) { return abs(x); }
  static auto compute_input_gradient(int /*i*/, const auto& g, const auto& y, const auto& x) {
    return evaluate<IfPositive>(where(x < 0, -g, g), y);
  }
};
Value abs(Value x) { return apply_formula<Abs>(x); }

/// x, but 0 where it is below the smallest normal number of its dtype.
struct FlushToZero : Formula<2> {
  static constexpr std::string_view name = "flush_to_zero";
  static constexpr bool is_cheap = true;
  static auto compute_value(const auto& x, const auto& min_normal) { return zero_if(abs(x) < min_normal, x); }
  static auto compute_input_gradient(int i, const auto& g, const auto&... /*y, x, min_normal*/) {
    return i == 0 ? g : 0 * g;
  }
};
Value flush_to_zero(Value x) {
  Value min_normal = dispatch_dtype(x.dtype(), []<class T>(T) { return double{std::numeric_limits<T>::min()}; });
  return apply_formula<FlushToZero>(x, min_normal);
}

/// The gradient of one operand of max or min. A tie shares it equally.
auto select_gradient(const auto& g, const auto& is_unselected, const auto& is_tied) {
  return where(is_unselected, 0, where(is_tied, 0.5 * g, g));
}

struct Max : Formula<2> {
  static constexpr std::string_view name = "max";
  static auto compute_value(const auto& a, const auto& b) { return where(b <= a, a, where(a < b, b, a + b)); }
  static auto compute_input_gradient(int i, const auto& g, const auto& /*y*/, const auto& a, const auto& b) {
    return select_gradient(g, i == 0 ? a < b : b < a, a == b);
  }
};
Value max(Value a, Value b) { return apply_formula<Max>(a, b); }

struct Min : Formula<2> {
  static constexpr std::string_view name = "min";
  static auto compute_value(const auto& a, const auto& b) { return where(a <= b, a, where(b < a, b, a + b)); }
  static auto compute_input_gradient(int i, const auto& g, const auto& /*y*/, const auto& a, const auto& b) {
    return select_gradient(g, i == 0 ? b < a : a < b, a == b);
  }
};
Value min(Value a, Value b) { return apply_formula<Min>(a, b); }

Value clamp(Value x, Value low, Value high) { return min(max(std::move(x), std::move(low)), std::move(high)); }

}  // namespace backflow
