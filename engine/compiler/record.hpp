#pragma once

#include "../parameter_state.hpp"
#include "compile.hpp"

namespace backflow {

/// Where a value enters or leaves a compiled function: a slot of a cell, or without a cell an argument or a result.
struct Port {
  Value node;
  IntrusivePtr<ParameterState> cell{};
  ParameterField slot = ParameterField::value;
};

/// A gradient for an argument or a captured value is right only if no other value that enters its graph was computed
/// from that one. A placeholder has no history, so each call must check.
struct Independence {
  Value y;
  std::vector<Value> requested, entering;
  std::vector<Value> unreached;  // These are the requested values that are not in y's graph.
};

/// What a call does to the staleness of parameters' gradients.
struct GradEffects {
  /// Call this after the outputs are written.
  void apply() const {
    if (!runs_backward && written.empty() && cleared.empty()) return;
    BackwardCounter& counter = BackwardCounter::get_for_this_thread();
    if (runs_backward) counter.increment();
    for (const IntrusivePtr<ParameterState>& cell : written) cell->record_grad_writer(counter);
    for (const IntrusivePtr<ParameterState>& cell : cleared) cell->get_field(ParameterField::grad) = {};
  }
  bool operator==(const GradEffects&) const = default;

  std::vector<IntrusivePtr<ParameterState>> read, written, cleared;
  bool runs_backward = false;
};

/// All that a function does, as one graph from placeholders to outputs.
struct Recording {
  /// The outputs, then `must_be_finite`, and then `may_throw`.
  std::vector<Value> roots() const;
  /// Whether it was made for arguments like these.
  bool fits(std::span<const Value> arguments) const;
  /// What input i holds in a call with these arguments.
  const Value& contents_of(std::size_t i, std::span<const Value> arguments) const;
  void check_independence(std::span<const Value> arguments) const;
  /// A node for output i, with these numbers.
  Value output_node(std::size_t i, Tensor numbers) const;

  std::vector<Port> inputs;   // The arguments come first.
  std::vector<Port> outputs;  // The results come first.
  std::size_t arguments = 0, results = 0;
  /// For each argument, the index of the first that is the same node. It is empty if that makes no difference.
  std::vector<std::size_t> aliases;
  std::vector<Value> must_be_finite, may_throw;
  std::vector<Independence> independences;
  GradEffects grad_effects;
};

/// Runs `f` on placeholders like `arguments`.
Recording record(const CompiledFunction::Body& f, std::span<const Value> arguments);
bool do_the_same(const Recording& a, const Recording& b);

/// Makes a call with no program, an op at a time. If something is not finite, its error can so name the node.
void interpret(const Recording& recording, std::span<const Value> arguments, Value* results);

}  // namespace backflow
