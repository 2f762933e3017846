#include "../differentiate.hpp"
#include "../graph.hpp"
#include "../parameter_state.hpp"
#include "../support/throw_error.hpp"
#include "basic_ops.hpp"
#include "unreached.hpp"

namespace backflow {
namespace {

std::vector<Value> compute_gradients_or_zeros(const Value& y, const auto& xs) {
  std::vector<Value> gradients = compute_reached_gradients(y, xs);
  for (std::size_t i = 0; i < xs.size(); ++i) {
    if (gradients[i].is_null()) gradients[i] = zeros(xs[i].shape(), xs[i].dtype());
  }
  return gradients;
}

}  // namespace

Value substitute_values(const Value& y, std::span<const Value> originals, std::span<const Value> replacements) {
  PointerIndexMap<Node> original_indices;
  for (int i = 0; const Value& x : originals) original_indices[x.node()] = i++;
  const Graph graph({&y, 1}, [&](const Node& x) { return original_indices.find(x) < 0; });
  std::vector<Value> results(graph.size());
  for (int i = 0; i < graph.size(); ++i) {
    std::vector<Value> inputs;
    bool has_changed = false;
    for (const int input : graph.inputs(i)) {
      inputs.push_back(results[input]);
      has_changed |= &results[input].node() != &graph[input];
    }
    if (const int index = original_indices.find(graph[i]); index >= 0) {
      results[i] = replacements[index];
    } else if (is_deferred(graph[i])) {
      results[i] = inputs[0];
    } else {
      results[i] = has_changed ? reapply_op(graph[i], inputs) : graph.value(i);
    }
  }
  return results.back();
}

std::vector<Value> compute_reached_gradients(const Value& y, const std::vector<Value>& xs, const GradOptions& options) {
  const ScopedOverride grad_mode(context.grad_enabled, context.grad_enabled && options.keep_graph);
  PointerIndexMap<Node> indices;
  GradientRequest request{.caller = options.caller, .nodes = &indices, .has_parameters = false};
  for (int i = 0; const Value& x : xs) {
    const ParameterState* state = get_parameter_state(x.node());
    if (const int first = std::exchange(indices[x.node()], i); first >= 0) {
      if (state) throw_error(request.caller, "{} is listed twice; list it once", state->get_description());
      throw_error(
          request.caller,
          "one value is listed twice, as xs[{}] and xs[{}]. Copies of a Value, as in std::vector<Value>(n, 1.0), are "
          "the same variable; construct each one separately",
          first, i);
    }
    ++i;
    (state ? request.has_parameters : request.has_other_values) = true;
  }
  if (context.tracer && request.has_other_values) context.tracer->register_gradient_request(y, xs);
  std::vector<Value> gradients(xs.size());
  for (NodeGradient& gradient : differentiate(y, request)) {
    // Addition passes one node to both operands, but each result must be a distinct value to differentiate.
    Value& result = gradients[indices.find(*gradient.node)] = gradient.take_value();
    if (context.grad_enabled && !result->is_unique()) result = make_identity(result);
  }
  bool has_unreached_result = false;
  for (std::size_t i = 0; i < xs.size(); ++i) has_unreached_result |= gradients[i].is_null() && !xs[i]->inputs.empty();
  if (has_unreached_result && options.checks_unreached) require_unreached_are_unrelated(y, xs, request.caller);
  return gradients;
}

std::vector<Value> compute_reached_gradients(const Value& y, const std::vector<Parameter>& xs,
                                             const GradOptions& options) {
  std::vector<Value> trainable;
  trainable.reserve(xs.size());
  for (const Parameter& p : xs) {
    if (!p.is_buffer()) trainable.push_back(p);
  }
  std::vector<Value> trainable_gradients = compute_reached_gradients(y, trainable, options);
  std::vector<Value> gradients(xs.size());
  for (std::size_t i = 0, next_index = 0; i < xs.size(); ++i) {
    if (!xs[i].is_buffer()) gradients[i] = std::move(trainable_gradients[next_index++]);
  }
  return gradients;
}

std::vector<Value> grad(const Value& y, const std::vector<Value>& xs) { return compute_gradients_or_zeros(y, xs); }
std::vector<Value> grad(const Value& y, const std::vector<Parameter>& xs) { return compute_gradients_or_zeros(y, xs); }

}  // namespace backflow
