#include "differentiate.hpp"

#include "backward.hpp"
#include "graph.hpp"
#include "parameter_state.hpp"
#include "support/throw_error.hpp"

namespace backflow {
namespace {

bool is_requested_node(const Node& x, const GradientRequest& request) {
  if (request.nodes) return request.nodes->find(x) >= 0;
  ParameterState* const state = get_parameter_state(x);
  return state && &state->get_current_node(x) == &x;
}

/// Throws if a gradient that the caller expects would be lost at this leaf, which is not requested.
void check_unrequested_leaf(const Node& x, const GradientRequest& request) {
  ParameterState* const state = get_parameter_state(x);
  if (state && request.has_parameters && is_requested_node(state->get_current_node(x), request)) {
    if (context.tracer && !x.flags.is_placeholder) {
      throw_error(
          request.caller,
          "this uses a value that was computed from {} outside the compiled function, and would not be updated with "
          "it; build that value inside the function, or use stop_gradient on it",
          state->get_description());
    }
    throw_error(
        request.caller,
        "this graph holds an earlier value of {}; rebuild the loss after each step, or compile a function that builds "
        "it (and use stop_gradient on a value that you keep on purpose)",
        state->get_description());
  }
  const bool may_depend_on_parameter = request.has_parameters && x.flags.requires_grad;
  const bool may_depend_on_value =
      request.has_other_values && !context.tracer;  // The compiler checks that on each call.
  if (is_graph_boundary(x) && (may_depend_on_parameter || may_depend_on_value)) x.op->compute_vjp({}, {}, {});
}

/// All paths from y to any parameter, which the nodes' flags and depths describe already.
struct ParameterSubgraph {
  static bool includes(const Node& x) { return x.flags.requires_grad; }
  static bool has_one_owner(const Node& x) { return x.is_unique(); }
  static unsigned get_depth(const Node& x) { return x.depth; }
  static bool has_inputs(const Node& x) { return !x.inputs.empty(); }
  bool is_requested(const Node& x) const {
    if (has_inputs(x)) return false;
    if (is_requested_node(x, request)) return true;
    check_unrequested_leaf(x, request);
    return false;
  }

  const GradientRequest& request;
  // An unrequested gradient costs less than pruning if it is a double, but more if it is a tensor.
  bool can_apply_vjp = request.nodes == nullptr;
};

/// Only the paths from y to a requested node.
class PrunedSubgraph {
 public:
  PrunedSubgraph(const Value& y, const GradientRequest& request) : request_(request) {
    const Graph graph({&y, 1}, [&](const Node& x) {
      return (x.flags.requires_grad || !request.has_only_parameters()) && has_inputs(x);
    });
    ScratchVector<bool> is_included(graph.size());
    for (int i = 0; i < graph.size(); ++i) {
      is_included[i] =
          is_requested(graph[i]) || std::ranges::any_of(graph.inputs(i), [&](int x) { return is_included[x]; });
      if (is_included[i]) indices_[graph[i]] = i;
      if (!is_included[i] && graph.inputs(i).empty()) check_unrequested_leaf(graph[i], request);
    }
  }

  bool includes(const Node& x) const { return indices_.find(x) >= 0; }
  /// Threads may call `grad` on one graph at once, so the order of the sums must not depend on reference counts.
  static bool has_one_owner(const Node& /*x*/) { return false; }
  unsigned get_depth(const Node& x) const { return indices_.find(x); }
  bool has_inputs(const Node& x) const {
    return !x.inputs.empty() && x.op->traits.is_differentiable && !(request_.stops_at_nodes && is_requested(x));
  }
  bool is_requested(const Node& x) const { return is_requested_node(x, request_); }
  static constexpr bool can_apply_vjp = true;

 private:
  const GradientRequest& request_;
  PointerIndexMap<Node> indices_;
};

}  // namespace

ScratchVector<NodeGradient> differentiate(const Value& y, const GradientRequest& request) try {
  if (y->size() != 1)
    throw_error(request.caller, "needs a scalar, but got the shape {}; take its sum or mean first", y.shape());
  ScratchVector<NodeGradient> gradients;
  if (request.has_only_parameters() && !y->flags.is_placeholder) {
    const ParameterSubgraph subgraph{request};
    if (!subgraph.includes(y.node()) || BackwardPass(y.node(), subgraph).run(gradients)) return gradients;
    gradients = {};
  }
  const PrunedSubgraph subgraph(y, request);
  if (subgraph.includes(y.node())) BackwardPass(y.node(), subgraph).run(gradients);
  return gradients;
} catch (const std::bad_alloc&) {
  throw_out_of_memory(request.caller);
}

std::vector<Value> topological_order(const Value& value) {
  const Graph graph({&value, 1}, [](const Node&) { return true; });
  std::vector<Value> order(graph.size());
  for (int i = 0; i < graph.size(); ++i) order[i] = graph.value(i);
  return order;
}

void Value::backward() const {
  const ScopedOverride no_grad(context.grad_enabled, false);  // grad() cannot be differentiated again.
  ScratchVector<NodeGradient> gradients = differentiate(*this, {"backward"});
  if (gradients.empty())
    throw_error("backward", "this value depends on no Parameter; for other values, use grad(y, {{x}})");
  invalidate_gradients();
  for (NodeGradient& gradient : gradients) {
    ParameterState& state = *get_parameter_state(*gradient.node);
    if (gradient.value.is_null() && state.try_overwrite_scalar_grad(gradient.scalar)) continue;
    state.write(ParameterField::grad, gradient.take_value());
  }
}

}  // namespace backflow
