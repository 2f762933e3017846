#include "custom_op.hpp"

#include <algorithm>

#include "../engine/primitive/broadcasting.hpp"
#include "../engine/primitive/conversions.hpp"
#include "../engine/support/throw_error.hpp"
#include "user_derivative.hpp"

namespace backflow {

struct CustomOp::Definition final : Primitive {
  static constexpr int max_arity = 16;

  Definition(std::string op_name, int arity, DoubleFunction value, std::vector<ValueFunction> derivatives)
      : Primitive("", {.is_elementwise = true, .may_throw = true}, {.sensitive_inputs = all_inputs}),
        name_storage(std::move(op_name)),
        arity(arity),
        value(std::move(value)),
        derivatives(std::move(derivatives)) {
    name = name_storage.c_str();
  }

  void run_kernel(const View& y, Views x) const override {
    dispatch_dtype(y.dtype, [&]<class T>(T) {
      std::array<double, max_arity> arguments{};
      for (Index i = 0; i < y.size; ++i) {
        for (std::size_t k = 0; k < x.size(); ++k) arguments[k] = x[k].elements<T>()[x[k].size == 1 ? 0 : i];
        y.elements<T>()[i] = static_cast<T>(value(arguments.data()));
      }
    });
  }

  TilingRule get_tiling_rule(const Node& y) const override {
    TilingRule rule = get_elementwise_tiling(y);
    rule.work = 20.0 * static_cast<double>(y.size());
    return rule;
  }

  InputGradients compute_vjp(const Value& y, const Value& g, InputMask required) const override {
    if (derivatives.empty())
      throw_error(name, "has no derivative; for a second derivative, give custom_op a derivative that takes Values");
    return compute_elementwise_vjp(y, g, required, [](int i, const Value& gradient, const Value& result) {
      return multiply_no_nan(gradient, static_cast<const Definition&>(*result->op).compute_local_derivative(result, i));
    });
  }

  /// Input i is broadcast first, or a nested `grad` would sum a scalar's derivatives over the elements.
  Value compute_local_derivative(const Value& y, int i) const {
    const UserDerivativeScope scope;
    std::vector<Value> variables;
    for (int k = 0; const Value& x : y.inputs())
      variables.push_back(scope.make_variable(k++ == i ? broadcast_if_needed(x, y.shape()) : x));
    return derivatives[i](variables.data());
  }

  std::string name_storage;
  int arity;
  DoubleFunction value;
  std::vector<ValueFunction> derivatives;
};

CustomOp::CustomOp(std::string name, int arity, DoubleFunction value, std::vector<ValueFunction> derivatives) {
  if (arity > Definition::max_arity) {
    throw_error(name, "a custom op takes at most {} arguments", Definition::max_arity);
  }
  // Nodes count their references to the op too, and so may outlive this CustomOp.
  const OperationPtr op = make_op<Definition>(std::move(name), arity, std::move(value), std::move(derivatives));
  definition_ = {static_cast<const Definition*>(op.get()), [op](const Definition*) {}};
}

Value CustomOp::apply(const std::vector<Value>& operands) const {
  if (std::ssize(operands) != definition_->arity) {
    throw_error(definition_->name, "takes {} arguments, but got {}", definition_->arity, operands.size());
  }
  std::array<const Node*, Definition::max_arity> pointers{};
  std::ranges::transform(operands, pointers.begin(), [](const Value& x) { return &x.node(); });
  return apply_elementwise(*definition_, std::span(pointers).first(operands.size()));
}

}  // namespace backflow
