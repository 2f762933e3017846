#include <algorithm>

#include "../engine/primitive/basic_ops.hpp"
#include "../engine/primitive/conversions.hpp"
#include "../engine/primitive/primitive.hpp"
#include "../engine/support/throw_error.hpp"
#include "custom_op.hpp"
#include "user_derivative.hpp"

namespace backflow {

struct CustomTensorOp::Definition final : Primitive {
  Definition(std::string op_name, Compute value, Derivative gradient, ShapeFunction infer_shape)
      : Primitive("", {.may_throw = true}, {.sensitive_inputs = all_inputs}),
        name_storage(std::move(op_name)),
        value(std::move(value)),
        gradient(std::move(gradient)),
        infer_shape(std::move(infer_shape)) {
    name = name_storage.c_str();
  }

  /// The user's function runs eagerly on copies, which it may keep.
  void run_kernel(const View& y, Views x) const override {
    const ScopedOverride eager_context(context, Context());
    std::vector<Value> inputs;
    for (const View& input : x) {
      const Shape shape(input.shape.begin(), input.shape.end());
      inputs.push_back(dispatch_dtype(
          input.dtype, [&]<class T>(T) { return array(std::span<const T>(input.elements<T>(), input.size), shape); }));
    }
    const Value result = cast_if_needed(value(inputs), y.dtype);
    if (!std::ranges::equal(result.shape(), y.shape)) {
      throw_error(
          name, "the function returned the shape {}, where {} was expected; pass a shape function to custom_tensor_op",
          result.shape(), Shape(y.shape.begin(), y.shape.end()));
    }
    std::memcpy(y.data, result->result.data(), result->result.bytes());
  }

  InputGradients compute_vjp(const Value& y, const Value& g, InputMask required) const override {
    const UserDerivativeScope scope;
    std::vector<Value> variables;
    for (const Value& input : y.inputs()) variables.push_back(scope.make_variable(input));
    InputGradients gradients(required.size());
    for (int i = 0; i < y->inputs.size(); ++i) {
      const Value input_gradient =
          required[i] ? gradient(variables, scope.make_variable(y), scope.make_variable(g), i) : Value();
      if (input_gradient.is_null()) continue;
      const Node& x = y->input(i);
      if (input_gradient.shape() != x.shape())
        throw_error(name, "the gradient for input {} has the shape {}, but that input has {}", i,
                    input_gradient.shape(), x.shape());
      gradients[i] = cast_if_needed(input_gradient, x.dtype());
    }
    return gradients;
  }

  std::string name_storage;
  Compute value;
  Derivative gradient;
  ShapeFunction infer_shape;
};

CustomTensorOp::CustomTensorOp(std::string name, Compute value, Derivative gradient, ShapeFunction infer_shape) {
  const OperationPtr op =
      make_op<Definition>(std::move(name), std::move(value), std::move(gradient), std::move(infer_shape));
  definition_ = {static_cast<const Definition*>(op.get()), [op](const Definition*) {}};
}

Value CustomTensorOp::apply(const std::vector<Value>& inputs) const {
  if (inputs.empty()) throw_error(definition_->name, "got no arguments");
  std::vector<Shape> shapes;
  for (const Value& x : inputs) shapes.push_back(x.shape());
  const Value& dtype_source =
      *std::ranges::min_element(inputs, {}, [](const Value& x) { return x->flags.is_weakly_typed; });
  const Shape shape = definition_->infer_shape ? definition_->infer_shape(shapes) : shapes[0];
  return make_node(*definition_, inputs, shape, dtype_source.dtype());
}

}  // namespace backflow
