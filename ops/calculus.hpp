// Utilities built on `grad`.
#pragma once

#include <functional>

#include "../engine/node.hpp"

namespace backflow {

/// dy/dx, in y's shape followed by x's. It takes a backward pass for each element of the smaller of the two.
Value jacobian(const Value& y, const Value& x);
/// The second derivatives of the scalar y, in x's shape repeated twice.
Value hessian(const Value& y, const Value& x);

/// Calls `callback` with dy/dx[j], flattened, for each element j of each x = xs[k], or with a null value if y does not
/// depend on x. With g = grad(sum(u y), x), column j is grad(g[j], u), for any value of u.
void for_each_jacobian_column(const Value& y, const std::vector<Value>& xs,
                              const std::function<void(std::size_t k, const Value& column)>& callback);

struct GradientCheck {
  int order = 2;            // order=1 skips the second derivatives.
  double tolerance = 1e-5;  // Relative to each derivative, in addition to the finite difference's own error.
};

/// Throws, naming the element, unless the gradients of `f` at `inputs` agree with central differences, in f64.
void check_gradients(const std::function<Value(const std::vector<Value>&)>& f, const std::vector<Value>& inputs,
                     const GradientCheck& options = {});
inline void check_gradients(const std::function<Value(const Value&)>& f, const Value& x,
                            const GradientCheck& options = {}) {
  check_gradients([&](const std::vector<Value>& xs) { return f(xs[0]); }, std::vector{x}, options);
}

}  // namespace backflow
