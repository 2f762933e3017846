#include "elementwise.hpp"

namespace backflow {
namespace {

/// y = a/b; dy/da = 1/b, dy/db = -y/b, which does not overflow where -a/b² would.
struct Divide : Formula<2> {
  static constexpr std::string_view name = "divide";
  static constexpr bool is_cheap = true;
  static auto compute_value(const auto& a, const auto& b) { return a / b; }
  static auto compute_input_gradient(int i, const auto& g, const auto& y, const auto& /*a*/, const auto& b) {
    return i == 0 ? multiply_no_nan(g, 1 / b) : multiply_no_nan(multiply_no_nan(-g, 1 / b), y);
  }
  /// -y/b can underflow where its product with the gradient does not, as in log(1 / 1e200).
  static bool can_store_derivatives(double y, LocalDerivatives derivatives) {
    return y == 0 || std::isnormal(derivatives[1]);
  }
};

/// The product of two gradients, which occurs in second derivatives. It is 0 where either is.
struct MultiplyNoNanBoth : Formula<2> {
  static constexpr std::string_view name = "multiply_no_nan_both";
  static auto compute_value(const auto& a, const auto& b) { return zero_if(a == 0 || b == 0, a * b); }
  static auto compute_input_gradient(int i, const auto& g, const auto& /*y*/, const auto& a, const auto& b) {
    return evaluate<MultiplyNoNanBoth>(g, i == 0 ? b : a);
  }
};

/// It differentiates like any product, or second derivatives would be wrong where a gradient passes through 0.
struct MultiplyNoNan : Formula<2> {
  static constexpr std::string_view name = "multiply_no_nan";
  static constexpr bool is_cheap = true;
  static auto compute_value(const auto& a, const auto& b) { return multiply_no_nan(a, b); }
  static auto compute_input_gradient(int i, const auto& g, const auto& /*y*/, const auto& a, const auto& b) {
    return i == 0 ? multiply_no_nan(g, b) : evaluate<MultiplyNoNanBoth>(g, a);
  }
};

/// Only the compiler constructs these three, each from a product and a sum.
struct FusedFormula : Formula<3> {
  static constexpr bool is_cheap = true, is_differentiable = false;
};

struct MultiplyAdd : FusedFormula {
  static constexpr std::string_view name = "multiply_add";
  static auto compute_value(const auto& a, const auto& b, const auto& c) { return mul_add(a, b, c); }
};

struct MultiplySubtract : FusedFormula {
  static constexpr std::string_view name = "multiply_subtract";
  static auto compute_value(const auto& a, const auto& b, const auto& c) { return mul_sub(a, b, c); }
};

struct SubtractProduct : FusedFormula {
  static constexpr std::string_view name = "subtract_product";
  static auto compute_value(const auto& a, const auto& b, const auto& c) { return neg_mul_add(a, b, c); }
};

}  // namespace

constinit const ArithmeticOps arithmetic{.add = &singleton<ElementwiseOp<formulas::Add>>,
                                         .subtract = &singleton<ElementwiseOp<formulas::Subtract>>,
                                         .multiply = &singleton<ElementwiseOp<formulas::Multiply>>,
                                         .divide = &singleton<ElementwiseOp<Divide>>,
                                         .negate = &singleton<ElementwiseOp<formulas::Negate>>,
                                         .square = &singleton<ElementwiseOp<formulas::Square>>,
                                         .multiply_no_nan = &singleton<ElementwiseOp<MultiplyNoNan>>,
                                         .multiply_no_nan_both = &singleton<ElementwiseOp<MultiplyNoNanBoth>>,
                                         .multiply_add = &singleton<ElementwiseOp<MultiplyAdd>>,
                                         .multiply_subtract = &singleton<ElementwiseOp<MultiplySubtract>>,
                                         .subtract_product = &singleton<ElementwiseOp<SubtractProduct>>};

Value operator/(Value a, Value b) { return apply_formula<Divide>(a, b); }
Value& operator/=(Value& a, Value b) { return a = apply_formula<Divide>(a, b); }
Value operator+(const Value& x) { return make_identity(x); }
Value multiply_no_nan(Value a, Value b) { return apply_formula<MultiplyNoNan>(a, b); }

}  // namespace backflow
