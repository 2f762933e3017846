#include "gradient_snapshot.hpp"

#include <cmath>

#include "../differentiate.hpp"
#include "../tensor/view.hpp"
#include "../tracer.hpp"

namespace backflow {
namespace {

/// The VJP for all inputs, each in its input's shape.
std::vector<Value> compute_full_vjp(const Value& y, const Value& g) {
  ScratchVector<bool> required(y->inputs.size());
  std::ranges::fill(required, true);
  std::vector<Value> terms = y->op->compute_vjp(y, g, required);
  terms.resize(y->inputs.size());
  for (int i = 0; Value& term : terms) {
    const Node& x = y->input(i++);
    if (!term.is_null()) term = fill_if_needed(term, x.shape(), x.dtype());
  }
  return terms;
}

}  // namespace

GradientSnapshot::GradientSnapshot(const Value& value, std::string_view op)
    : graph({&value, 1}, [](const Node&) { return true; }), gradients(graph.size()) {
  require_concrete(value, op);
  if (is_graph_boundary(value.node())) value->op->compute_vjp({}, {}, {});
  if (value.size() != 1) return;
  const ScopedOverride no_grad(context.grad_enabled, false);
  PointerIndexMap<Node> indices;
  for (int i = 0; i < graph.size(); ++i) indices[graph[i]] = i;
  for (NodeGradient& gradient : differentiate(value, {.caller = op, .nodes = &indices, .has_parameters = false})) {
    gradients[indices.find(*gradient.node)] = gradient.take_value();
  }
}

std::vector<Value> GradientSnapshot::compute_gradient_contributions(int y) const {
  const Node& node = graph[y];
  std::vector<Value> contributions(node.inputs.size());
  if (contributions.empty() || gradients[y].is_null() || !node.op->traits.is_differentiable) return contributions;
  if (node.op->traits.selects_part) {
    contributions[0] = gradients[y];
    return contributions;
  }
  const ScopedOverride no_grad(context.grad_enabled, false);
  return compute_full_vjp(graph.value(y), gradients[y]);
}

std::vector<Value> GradientSnapshot::compute_local_derivatives(int y) const {
  const Node& node = graph[y];
  if (gradients[y].is_null() || !node.op->traits.is_differentiable || !node.op->traits.is_elementwise) return {};
  const ScopedOverride enable_grad(context.grad_enabled, true);
  std::vector<Value> broadcast_inputs;  // Otherwise a scalar input would get the sum of the derivatives.
  for (const Value& x : node.inputs) broadcast_inputs.push_back(fill_if_needed(x, node.shape(), node.dtype()));
  return compute_full_vjp(reapply_op(node, broadcast_inputs), ones(node.shape(), node.dtype()));
}

Statistics::Statistics(const Value& value) : min(NAN), max(NAN) {
  const View elements = get_view(value->result);
  for (Index i = 0; i < elements.size; ++i) {
    if (const double x = elements.at(i); std::isfinite(x)) {
      min = std::fmin(min, x);
      max = std::fmax(max, x);
    } else {
      ++non_finite_count;
    }
  }
  const double scale = std::max({std::abs(min), std::abs(max), 1e-300});  // Scaling keeps the sums in range.
  for (Index i = 0; i < elements.size; ++i) {
    if (const double x = elements.at(i) / scale; std::isfinite(x)) {
      mean += x;
      norm += x * x;
    }
  }
  mean = mean / static_cast<double>(elements.size - non_finite_count) * scale;
  norm = std::sqrt(norm) * scale;
}

}  // namespace backflow
