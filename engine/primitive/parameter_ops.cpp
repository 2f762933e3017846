// Updating parameters, and checking lists of them.
#include "../graph.hpp"
#include "../parameter_state.hpp"
#include "../support/throw_error.hpp"
#include "basic_ops.hpp"

namespace backflow {
namespace {

/// The first parameter that a gradient of `value` would reach and that satisfies `predicate`, or null.
const ParameterState* find_reached_parameter(const Value& value, auto predicate) {
  const Graph graph({&value, 1}, [](const Node& x) { return x.flags.requires_grad && x.op->traits.is_differentiable; });
  for (int i = 0; i < graph.size(); ++i) {
    if (const ParameterState* state = get_parameter_state(graph[i]); state && predicate(*state)) return state;
  }
  return nullptr;
}

/// A copy of a Parameter is the same parameter, so `auto act = b; act += w * x` would change b, and remove w from the
/// graph. An intended update is computed from a gradient, or from no other parameter.
void require_update(const Parameter& p, const Value& change, std::string_view op) {
  if (!change->flags.requires_grad || change->flags.is_gradient) return;
  const ParameterState* other =
      find_reached_parameter(change, [&](const ParameterState& state) { return state.id != p.id(); });
  if (!other) return;
  throw_error(op,
              "this would change {} itself, and pass no gradient on to {}. To build a sum, start from a Value, as in "
              "`Value act = b`, not `auto act = b`; to change the parameter, use assign or stop_gradient",
              p.get_state().get_description(), other->get_description());
}

}  // namespace

const Parameter& operator+=(const Parameter& p, const Value& change) {
  require_update(p, change, "+=");
  p.assign(p + change);
  return p;
}

const Parameter& operator-=(const Parameter& p, const Value& change) {
  require_update(p, change, "-=");
  p.assign(p - change);
  return p;
}

void require_distinct(const std::vector<Parameter>& parameters, std::string_view op) {
  if (parameters.empty()) throw_error(op, "got no parameters");
  PointerIndexMap<ParameterState> indices;
  for (const Parameter& p : parameters) {
    if (std::exchange(indices[p.get_state()], 0) == 0)
      throw_error(op, "{} is listed twice; list it once", p.get_state().get_description());
  }
}

std::vector<Parameter> select_trainable(std::vector<Parameter> parameters) {
  std::erase_if(parameters, [](const Parameter& p) { return p.is_buffer(); });
  return parameters;
}

void require_listed(const Value& loss, const std::vector<Parameter>& listed, std::string_view op) {
  PointerIndexMap<ParameterState> indices;
  for (const Parameter& p : listed) indices[p.get_state()] = 0;
  const ParameterState* unlisted =
      find_reached_parameter(loss, [&](const ParameterState& state) { return indices.find(state) < 0; });
  if (!unlisted) return;
  throw_error(op,
              "the loss depends on {}, which would never be trained or saved; add it to the model's parameters(), or "
              "use stop_gradient on it",
              unlisted->get_description());
}

}  // namespace backflow
