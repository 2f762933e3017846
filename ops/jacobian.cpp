// Jacobians and Hessians, a row or a column at a time.
#include "../engine/differentiate.hpp"
#include "../engine/graph.hpp"
#include "../engine/primitive/basic_ops.hpp"
#include "../engine/primitive/conversions.hpp"
#include "../engine/primitive/primitive.hpp"
#include "../engine/primitive/unreached.hpp"
#include "../engine/support/throw_error.hpp"
#include "calculus.hpp"
#include "shapes.hpp"

namespace backflow {
namespace {

using ColumnCallback = std::function<void(std::size_t, const Value&)>;

Value flatten(const Value& x) { return reshape_if_needed(x, {x.size()}); }

Value compute_gradient_or_zeros(const Value& y, const Value& x, bool keep_graph) {
  const Value gradient = compute_reached_gradients(y, std::vector{x}, {"jacobian", keep_graph, false})[0];
  return gradient.is_null() ? zeros(x.shape(), x.dtype()) : gradient;
}

void for_each_column(const Value& y, const std::vector<Value>& xs, bool keep_graph, const ColumnCallback& callback) {
  const Value u = stop_gradient(flatten(y));
  const std::vector<Value> gradients =
      compute_reached_gradients(sum(u * flatten(y)), xs, {.caller = "jacobian", .checks_unreached = false});
  for (std::size_t k = 0; k < xs.size(); ++k) {
    if (gradients[k].is_null()) {
      callback(k, {});
      continue;
    }
    const Value g = gradients[k].shape().empty() ? gradients[k] : flatten(gradients[k]);
    for (Index j = 0; j < g.size(); ++j)
      callback(k, compute_gradient_or_zeros(g.shape().empty() ? g : g[j], u, keep_graph));
  }
}

Value assemble_jacobian(const Value& y, const Value& x, bool keep_graph) {
  Shape shape = y.shape();
  shape.append_range(x.shape());
  std::vector<Value> parts;
  if (y.size() <= x.size()) {
    for (Index i = 0; i < y.size(); ++i) parts.push_back(compute_gradient_or_zeros(flatten(y)[i], x, keep_graph));
  } else {
    for_each_column(y, {x}, keep_graph, [&](std::size_t, const Value& column) { parts.push_back(column); });
  }
  if (parts.empty() || parts[0].is_null()) return zeros(shape, x.dtype());
  return cast_if_needed(reshape_if_needed(y.size() <= x.size() ? stack(parts) : transpose(stack(parts)), shape),
                        x.dtype());
}

/// A Jacobian's graph is many times its size, so it stores only its elements, and builds the graph if it is
/// differentiated. Its inputs are all nodes of y's graph that a gradient can reach.
struct Jacobian final : Operation {
  Jacobian(Value y, Value x)
      : Operation("jacobian"),
        y(std::move(y)),
        x(std::move(x)),
        elements(assemble_jacobian(this->y, this->x, false)->result) {}

  void compute_forward(Tensor& result, std::span<const Value> inputs) const override {
    if (&inputs.back().node() != &y.node()) throw_error("jacobian", "cannot be evaluated again with other inputs");
    result = elements;
  }

  /// Each node gets only its direct gradient. The calling backward pass propagates that through y's graph.
  InputGradients compute_vjp(const Value& result, const Value& g, InputMask required) const override {
    const Value weighted = compute_weighted_sum(g);
    PointerIndexMap<Node> node_indices;
    for (int i = 0; const Value& node : result.inputs()) node_indices[node.node()] = i++;
    node_indices[weighted->input(0).input(0)] = result->inputs.size();  // The pass must not enter g's graph.
    InputGradients gradients(required.size());
    const GradientRequest request{
        .caller = "jacobian", .nodes = &node_indices, .has_parameters = false, .stops_at_nodes = true};
    for (NodeGradient& gradient : differentiate(weighted, request)) {
      const std::size_t index = node_indices.find(*gradient.node);
      if (index < gradients.size()) gradients[index] = gradient.take_value();
    }
    return gradients;
  }

  /// sum(g J), with J's whole graph, and with a separate node for g.
  Value compute_weighted_sum(const Value& g) const {
    const ScopedOverride enable_grad(context.grad_enabled, true);
    const Value weights = flatten(g).named("weights");
    return sum(weights * flatten(assemble_jacobian(y, x, true)));
  }

  Value y, x;
  Tensor elements;
};

Value compute_jacobian(const Value& y, const Value& x) {
  if (context.tracer || y.size() * x.size() < 2) return assemble_jacobian(y, x, true);
  const auto op = make_op<Jacobian>(y, x);
  const Graph graph({&y, 1}, [](const Node& node) { return node.op->traits.is_differentiable; });
  std::vector<Value> inputs(graph.size());
  for (int i = 0; i < graph.size(); ++i) inputs[i] = graph.value(i);
  return make_node(op, inputs, static_cast<const Jacobian&>(*op).elements.shape(), x.dtype());
}

}  // namespace

void for_each_jacobian_column(const Value& y, const std::vector<Value>& xs, const ColumnCallback& callback) {
  for_each_column(y, xs, true, callback);
}

Value jacobian(const Value& y, const Value& x) {
  if (!x->inputs.empty()) require_unreached_are_unrelated(y, {&x, 1}, "jacobian");
  return compute_jacobian(y, x);
}

Value hessian(const Value& y, const Value& x) { return compute_jacobian(grad(y, {x})[0], x); }

}  // namespace backflow
