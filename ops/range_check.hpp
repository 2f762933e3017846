#pragma once

#include <algorithm>

#include "../engine/primitive/primitive.hpp"

namespace backflow {

/// Returns its input if every element is from 0 to `max_value`. It is an op so that compiled calls check too.
struct RangeCheck : Primitive {
  constexpr RangeCheck(const char* name, double max_value)
      : Primitive(name, {.may_throw = true}, {.sensitive_inputs = all_inputs}), max_value(max_value) {}
  Value apply(const Value& x) const { return make_node(*this, {&x, 1}, x.shape(), x.dtype()); }

  virtual void throw_range_error(double element) const = 0;

  void run_kernel(const View& y, Views x) const override {
    dispatch_dtype(y.dtype, [&]<class T>(T) {
      const std::span elements(x[0].elements<T>(), y.size);
      const auto invalid =
          std::ranges::find_if(elements, [&](T element) { return !(element >= 0 && element <= max_value); });
      if (invalid != elements.end()) throw_range_error(*invalid);
      std::ranges::copy(elements, y.elements<T>());
    });
  }
  InputGradients compute_vjp(const Value& /*y*/, const Value& g, InputMask /*required*/) const override { return {g}; }
  TilingRule get_tiling_rule(const Node& /*y*/) const override { return {TilingRule::parallel, 1}; }

  double max_value;
};

}  // namespace backflow
