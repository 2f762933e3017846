#include "builtin_ops.hpp"

#include <algorithm>
#include <numeric>

#include "tensor/view.hpp"

namespace backflow {
namespace {

struct ConstantOp final : AliasOp {
  constexpr ConstantOp() : AliasOp("constant", {.is_differentiable = false}) {}
};

struct NamedOp final : AliasOp {
  explicit NamedOp(std::string label) : label(std::move(label)) {}
  const std::string* get_label() const override { return &label; }
  std::string label;
};

/// The gradient of x, which is either y's input of the same shape or a scalar that was broadcast.
Value sum_if_broadcast(const Value& g, const Value& y, const Value& x) {
  if (x.shape() == y.shape()) return g;
  return make_node(builtin_sum, std::array{fill_if_needed(g, y.shape(), y.dtype())}, x.shape(), x.dtype());
}

template <class T>
void add_elements(const T* a, const T* b, T* __restrict sums, Index size) {
  for (Index j = 0; j < size; ++j) sums[j] = a[j] + b[j];
}

struct AddOp final : Operation {
  constexpr AddOp() : Operation("add", {.is_elementwise = true}) {}
  void compute_forward(Tensor& y, std::span<const Value> x) const override {
    y.allocate();
    dispatch_dtype(y.dtype(), [&]<class T>(T) {
      const auto expand = [&](const Value& term) { return fill_if_needed(term, y.shape(), y.dtype()); };
      add_elements(expand(x[0]).template elements<T>().data(), expand(x[1]).template elements<T>().data(),
                   static_cast<T*>(y.data()), y.size());
    });
  }
  InputGradients compute_vjp(const Value& y, const Value& g, InputMask /*required*/) const override {
    return {sum_if_broadcast(g, y, y.inputs()[0]), sum_if_broadcast(g, y, y.inputs()[1])};
  }
};

struct FillOp final : Operation {
  constexpr FillOp() : Operation("broadcast_to") {}
  void compute_forward(Tensor& y, std::span<const Value> x) const override {
    const View source = get_view(x[0]->result);
    y.allocate();
    dispatch_dtype(y.dtype(), [&]<class T>(T) {
      const std::span elements(static_cast<T*>(y.data()), y.size());
      if (source.size == 1) return void(std::ranges::fill(elements, static_cast<T>(source.at(0))));
      for (Index j = 0; j < source.size; ++j) elements[j] = static_cast<T>(source.at(j));
    });
  }
  InputGradients compute_vjp(const Value& y, const Value& g, InputMask /*required*/) const override {
    return {sum_if_broadcast(g, y, y.inputs()[0])};
  }
};

struct SumOp final : Operation {
  constexpr SumOp() : Operation("sum") {}
  void compute_forward(Tensor& y, std::span<const Value> x) const override {
    dispatch_dtype(y.dtype(), [&]<class T>(T) {
      y.set(0, std::accumulate(x[0].elements<T>().begin(), x[0].elements<T>().end(), 0.0));
    });
  }
  InputGradients compute_vjp(const Value& /*y*/, const Value& g, InputMask /*required*/) const override { return {g}; }
};

}  // namespace

constinit const Operation &constant_op = singleton<ConstantOp>, &builtin_add = singleton<AddOp>,
                          &builtin_fill = singleton<FillOp>, &builtin_sum = singleton<SumOp>;

Value Value::named(std::string name) const {
  return make_node(make_op<NamedOp>(std::move(name)), {this, 1}, shape(), dtype());
}

Value make_identity(const Value& x) { return make_node(singleton<AliasOp>, {&x, 1}, x.shape(), x.dtype()); }

Value full(const Shape& shape, double number, Dtype dtype) {
  Tensor elements(shape, dtype);
  builtin_fill.compute_forward(elements, std::array{Value(number)});
  return make_leaf(constant_op, std::move(elements));
}

Value make_gradient_leaf(double scalar, Dtype dtype) {
  Tensor element({}, dtype);
  element.set(0, scalar);
  return make_leaf(constant_op, std::move(element), {.is_gradient = true});
}

Value fill_if_needed(const Value& x, const Shape& shape, Dtype dtype) {
  return x.shape() == shape && x.dtype() == dtype ? x : make_node(builtin_fill, {&x, 1}, shape, dtype);
}

void accumulate_gradient(Value& total, Value term) {
  if (total.is_null()) {
    total = std::move(term);
  } else if (can_make_scalar_node(total, term)) {
    total = make_scalar_node(builtin_add, total->result.get_scalar() + term->result.get_scalar(), {1, 1}, total, term);
  } else {
    total =
        make_node(builtin_add, std::array{total, term}, (total.shape().empty() ? term : total).shape(), total.dtype());
  }
}

}  // namespace backflow
