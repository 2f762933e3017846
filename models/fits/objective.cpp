#include "objective.hpp"

#include <Eigen/Core>

#include "../../engine/primitive/basic_ops.hpp"

namespace backflow {
namespace {

/// A branch may leave a parameter out at some points, so only a recording can tell that it is never used.
std::vector<Value> gradients_of(const Value& loss, const Unknowns& unknowns, bool keep_graph) {
  const std::vector<Parameter>& parameters = unknowns.parameters();
  std::vector<Value> all = compute_reached_gradients(loss, parameters, {"minimize", keep_graph});
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (all[i].is_null() && is_tracing()) unknowns.fail_unused(i);
    if (all[i].is_null()) all[i] = zeros(parameters[i].shape(), parameters[i].dtype());
  }
  return all;
}

CompiledFunction::Body gradients_and_loss(const Unknowns& unknowns, const std::function<Value()>& loss) {
  return [&unknowns, loss](std::span<const Value>) {
    const Value now = loss();
    std::vector<Value> all = gradients_of(now, unknowns, false);
    all.push_back(now);
    return all;
  };
}

/// H v is the gradient of g·v.
CompiledFunction::Body hessian_product(const Unknowns& unknowns, const std::function<Value()>& loss) {
  return [&unknowns, loss](std::span<const Value> v) {
    Value slope;
    for (std::size_t k = 0; const Value& g : gradients_of(loss(), unknowns, true)) {
      slope += astype(sum(g * v[k++]), Dtype::f64);
    }
    return grad(slope, unknowns.parameters());
  };
}

}  // namespace

std::vector<Value> FitFunction::operator()(std::span<const Value> arguments) try {
  if (branches_) return body_(arguments);
  try {
    return compiled_(arguments);
  } catch (const NotKnownYet&) {
    branches_ = true;
    return body_(arguments);
  }
} catch (const OutOfDomain&) {
  return {};
}

Objective::Objective(const Unknowns& unknowns, const std::function<Value()>& loss)
    : unknowns(unknowns),
      gradients_and_loss_(gradients_and_loss(unknowns, loss), {}),
      curvature_(hessian_product(unknowns, loss), {.fast_math = false}) {}

Sample Objective::at(const VectorXd& x) {
  Sample sample{unknowns.set(x), VectorXd::Zero(x.size()), INFINITY};
  const VectorXd all = Unknowns::flatten(gradients_and_loss_());
  if (all.size() == 0 || !std::isfinite(all[x.size()]) || !x.allFinite()) return sample;
  sample.gradient = all.head(x.size());
  if (!sample.gradient.allFinite()) replace_non_finite_derivatives(sample);
  if (!sample.gradient.allFinite()) return {sample.x, VectorXd::Zero(x.size()), INFINITY};
  sample.loss = all[x.size()];
  return sample;
}

void Objective::replace_non_finite_derivatives(Sample& sample) {
  const VectorXd sides = unknowns.get_active_bounds(sample.x);
  for (const VectorXd& neighbor : unknowns.get_interior_neighbors(sample.x)) {
    unknowns.set(neighbor);
    const VectorXd nearby = Unknowns::flatten(gradients_and_loss_());
    for (Index i = 0; i < sides.size() && nearby.size() > 0; ++i) {
      if (std::isfinite(sample.gradient[i])) continue;
      sample.gradient[i] = unknowns.is_fixed(i) ? 0 : nearby[i];
      if (sides[i] == 0 || !std::isfinite(nearby[i]) || sides[i] * nearby[i] < 0) continue;
      sample.gradient[i] = 0;
      sample.singular_indices.push_back(i);
    }
    if (sample.gradient.allFinite()) break;
  }
  unknowns.set(sample.x);
}

VectorXd Objective::get_free_mask(const Sample& point) const {
  VectorXd is_free = unknowns.free_to_move(point.x, -point.gradient);
  for (const Index i : point.singular_indices) is_free[i] = 0;
  if (held_index >= 0) is_free[held_index] = 0;
  return is_free;
}

VectorXd Objective::hessian_times(const Sample& point, const VectorXd& v) {
  if (has_second_derivatives_) {
    try {
      unknowns.set(point.x);
      VectorXd product = Unknowns::flatten(curvature_(unknowns.unflatten(v)));
      if (product.size() == v.size()) {
        product = (get_free_mask(point).array() != 0).select(product, 0);
        if (product.allFinite()) return product;
      }
    } catch (const Error&) {  // A custom op whose slope takes doubles has none.
      has_second_derivatives_ = false;
    }
  }
  const double h = std::sqrt(unknowns.epsilon()) * std::max(1.0, point.x.norm()) / v.norm();
  const Sample ahead = at(point.x + h * v);
  return std::isinf(ahead.loss) ? VectorXd::Zero(v.size()) : VectorXd((ahead.gradient - point.gradient) / h);
}

}  // namespace backflow
