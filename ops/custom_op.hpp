#pragma once

#include <functional>
#include <memory>

#include "../engine/node.hpp"

namespace backflow {

/// A user-defined elementwise function, made by custom_op.
class CustomOp {
 public:
  using DoubleFunction = std::function<double(const double* x)>;
  using ValueFunction = std::function<Value(const Value* x)>;

  /// If `derivatives` is empty, differentiating it throws.
  CustomOp(std::string name, int arity, DoubleFunction value, std::vector<ValueFunction> derivatives);

  template <class... Arguments>
  Value operator()(const Arguments&... arguments) const {
    return apply({Value(arguments)...});
  }
  Value apply(const std::vector<Value>& operands) const;

 private:
  struct Definition;
  std::shared_ptr<const Definition> definition_;
};

namespace detail {

template <std::size_t... i, class F, class... Derivatives>
CustomOp custom_op(std::index_sequence<i...> /*inputs*/, const std::string& name, F f, Derivatives... derivatives) {
  const auto wrap_double_function = [](auto g) { return [g](const double* x) -> double { return g(x[i]...); }; };
  const auto wrap_derivative = [&]<class Derivative>(Derivative derivative) -> CustomOp::ValueFunction {
    if constexpr (std::is_invocable_v<Derivative, decltype(std::declval<const Value*>()[i])...>) {
      return [derivative](const Value* x) -> Value { return derivative(x[i]...); };
    } else {
      const CustomOp op(name + "_slope", sizeof...(i), wrap_double_function(derivative), {});
      return [op](const Value* x) { return op(x[i]...); };
    }
  };
  return {name, sizeof...(i), wrap_double_function(f), {wrap_derivative(derivatives)...}};
}

}  // namespace detail

/// An elementwise op from a function of doubles and its derivative for each argument. A derivative on Values can be
/// differentiated again; one on doubles cannot. `f` must be pure, and safe to call from several threads.
///   auto cube = custom_op("cube", [](double x) { return x * x * x; }, [](Value x) { return 3 * square(x); });
template <class F, class... Derivatives>
CustomOp custom_op(const std::string& name, F f, Derivatives... derivatives) {
  static_assert(sizeof...(derivatives) > 0, "custom_op needs a derivative for each argument");
  return detail::custom_op(std::index_sequence_for<Derivatives...>(), name, f, derivatives...);
}

/// A user-defined function of whole tensors, made by custom_tensor_op.
class CustomTensorOp {
 public:
  using Compute = std::function<Value(const std::vector<Value>& x)>;
  using Derivative = std::function<Value(const std::vector<Value>& x, const Value& y, const Value& g, int i)>;
  using ShapeFunction = std::function<Shape(const std::vector<Shape>& shapes)>;

  CustomTensorOp(std::string name, Compute value, Derivative gradient, ShapeFunction infer_shape);

  template <class... Arguments>
  Value operator()(const Arguments&... arguments) const {
    return apply({Value(arguments)...});
  }
  Value apply(const std::vector<Value>& inputs) const;

 private:
  struct Definition;
  std::shared_ptr<const Definition> definition_;
};

/// An op from any pure function of concrete values, such as a solver that loops and branches.
/// `gradient(x, y, g, i)` gives dloss/dx[i] from g = dloss/dy. It is written in ops, custom ones too.
/// The result has the shape of the first argument, unless `infer_shape` is given.
inline CustomTensorOp custom_tensor_op(std::string name, CustomTensorOp::Compute value,
                                       CustomTensorOp::Derivative gradient,
                                       CustomTensorOp::ShapeFunction infer_shape = {}) {
  return {std::move(name), std::move(value), std::move(gradient), std::move(infer_shape)};
}

}  // namespace backflow
