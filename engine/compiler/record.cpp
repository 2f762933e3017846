#include "record.hpp"

#include <map>
#include <ranges>

#include "../inspect/non_finite.hpp"
#include "../primitive/columns.hpp"
#include "../primitive/unreached.hpp"
#include "../support/throw_error.hpp"
#include "passes.hpp"

namespace backflow {
namespace {

struct Argument final : AliasOp, HasColumns {
  Argument(std::size_t place, ColumnNames names) : AliasOp("argument"), place(place), names(std::move(names)) {}
  InputGradients compute_vjp(const Value& /*y*/, const Value& /*g*/, InputMask /*required*/) const override {
    throw_error(
        "compile",
        "an argument depends on a parameter, and no gradient can flow out through it; use the parameter inside the "
        "function, or pass stop_gradient(argument)");
  }
  const ColumnNames& columns() const override {
    names_matter = true;
    return names;
  }

  std::size_t place;
  ColumnNames names;
  mutable bool names_matter = false;  // The function has read them, so other names need another recording.
};

struct Result final : AliasOp {
  constexpr Result() : AliasOp("compiled") {}
  InputGradients compute_vjp(const Value& /*y*/, const Value& /*g*/, InputMask /*required*/) const override {
    throw_error(
        "compile",
        "the result of a compiled function has no graph to differentiate or to dump; call the function itself for "
        "that, or use stop_gradient(result) as data");
  }
};

Value placeholder_like(const Tensor& like, OperationPtr op, NodeFlags traits) {
  traits.is_placeholder = true;
  return make_leaf(std::move(op), Tensor(like.shape(), like.dtype()), traits);
}

/// Notes what a function reads and writes.
class Notes final : public Tracer {
 public:
  explicit Notes(Recording& recording) : recording_(recording) {}

  void register_parameter(ParameterState& cell) override {
    entry(cell, ParameterField::grad).is_local = true;
    entry(cell, ParameterField::value).is_local = true;
    write(cell, ParameterField::value, cell.get_field(ParameterField::value));
  }

  const Value& read(ParameterState& cell, ParameterField slot) override {
    Entry& found = entry(cell, slot);
    if (slot == ParameterField::grad && found.pass_count != pass_count_) return null_value_;
    if (!found.now.cell.get() && !found.is_local) {
      found.first = slot == ParameterField::value
                        ? placeholder_like(cell.tensor_type, cell.make_value_op(), {.requires_grad = true})
                        : placeholder_like(cell.tensor_type, constant_op, {.is_gradient = true});
      found.now = {found.first, cell, slot};
    }
    return found.now.node;
  }

  void write(ParameterState& cell, ParameterField slot, const Value& contents) override {
    const bool must_be_reached =
        slot == ParameterField::value && !contents->flags.is_placeholder;  // Gradients stop at known values.
    const Value next =
        must_be_reached ? detach(defer(detach(contents)), cell.make_value_op()) : detach_grad(slot, contents);
    Entry& found = entry(cell, slot);
    found.now = {next, cell, slot};
    found.pass_count = pass_count_;
  }

  void invalidate_gradients() override {
    ++pass_count_;
    recording_.grad_effects.runs_backward = true;
  }

  void register_gradient_request(const Value& y, std::span<const Value> xs) override {
    Independence independence{.y = y};
    for (const Value& x : xs) {
      if (!x->flags.is_placeholder || get_op_as<Argument>(x.node())) independence.requested.push_back(x);
    }
    if (independence.requested.empty()) return;
    const Graph graph({&y, 1}, [](const Node& x) { return x.op->traits.is_differentiable; });
    PointerIndexMap<Node> indices;
    for (int i = 0; i < graph.size(); ++i) {
      if (graph[i].flags.is_placeholder && !graph[i].inputs.empty()) continue;
      independence.entering.push_back(graph.value(i));
      indices[graph[i]] = i;
    }
    for (const Value& x : independence.requested) {
      if (indices.find(x.node()) < 0) independence.unreached.push_back(x);
    }
    recording_.independences.push_back(std::move(independence));
  }

  void require_finite(const Value& value) override { recording_.must_be_finite.push_back(value); }

  void keep_alive(const Value& value) override { recording_.may_throw.push_back(value); }

  void add_ports() {
    for (const auto& [key, found] : entries_) {
      if (found.is_local || !found.now.cell.get()) continue;
      const auto& [node, cell, slot] = found.now;
      if (!found.first.is_null()) recording_.inputs.push_back({found.first, cell, slot});
      GradEffects& effects = recording_.grad_effects;
      if (!found.first.is_null() && slot == ParameterField::grad) effects.read.push_back(cell);
      if (!found.first.is_null() && !node.is_null() && same_node(node, found.first)) continue;
      const bool is_cleared = slot == ParameterField::grad && (node.is_null() || found.pass_count != pass_count_);
      if (slot == ParameterField::grad) (is_cleared ? effects.cleared : effects.written).push_back(cell);
      if (!is_cleared) recording_.outputs.push_back(found.now);
    }
  }

 private:
  struct Entry {
    Value first{};  // This is the placeholder, if the slot was read before it was written.
    Port now{};
    bool is_local = false;  // The function made this parameter itself.
    int pass_count = 0;     // The number of backward() calls before the last write.
  };

  static Value detach_grad(ParameterField slot, const Value& contents) {
    return slot == ParameterField::grad && !contents.is_null() ? detach(contents) : contents;
  }
  Entry& entry(ParameterState& cell, ParameterField slot) { return entries_[{cell.id, slot}]; }

  Recording& recording_;
  int pass_count_ = 0;
  const Value null_value_;
  std::map<std::pair<Index, ParameterField>, Entry> entries_;  // They are in the order in which the cells were made.
};

std::vector<Value> inputs_and_roots(const Recording& recording) {
  std::vector<Value> nodes;
  for (const Port& input : recording.inputs) nodes.push_back(input.node);
  nodes.append_range(recording.roots());
  return nodes;
}

/// For each argument, the index of the first one that is the same node.
std::vector<std::size_t> find_aliases(std::span<const Value> arguments) {
  PointerIndexMap<Node> first_indices;
  std::vector<std::size_t> aliases;
  for (const Value& x : arguments) {
    int& first = first_indices[x.node()];
    if (first < 0) first = static_cast<int>(aliases.size());
    aliases.push_back(first);
  }
  return aliases;
}

/// With `aliases`, arguments that are one node get one placeholder.
Recording trace(const CompiledFunction::Body& f, std::span<const Value> arguments, std::vector<std::size_t> aliases) {
  Recording recording{.arguments = arguments.size(), .aliases = std::move(aliases)};
  std::vector<Value> placeholders;
  for (std::size_t i = 0; const Value& x : arguments) {
    recording.inputs.push_back({placeholder_like(x->result, make_op<Argument>(i, get_columns(x)), x->flags)});
    placeholders.push_back(recording.inputs[recording.aliases.empty() ? i : recording.aliases[i]].node);
    ++i;
  }
  Notes notes(recording);
  const ScopedOverride noting(context.tracer, &notes);
  const ScopedOverride remember(context.grad_enabled, true);
  for (Value& result : f(placeholders)) recording.outputs.push_back({std::move(result)});
  recording.results = recording.outputs.size();
  notes.add_ports();
  return recording;
}

}  // namespace

std::vector<Value> Recording::roots() const {
  std::vector<Value> all;
  for (const Port& output : outputs) all.push_back(output.node);
  all.append_range(must_be_finite);
  all.append_range(may_throw);
  return all;
}

bool Recording::fits(std::span<const Value> given) const {
  if (given.size() != arguments) return false;
  for (std::size_t i = 0; i < arguments; ++i) {
    const Node& a = given[i].node();
    const Node& b = inputs[i].node.node();
    const bool same_traits = a.flags.is_weakly_typed == b.flags.is_weakly_typed &&
                             a.flags.requires_grad == b.flags.requires_grad &&
                             a.flags.is_gradient == b.flags.is_gradient;
    if (!same_traits || a.flags.is_placeholder || !a.result.has_same_type(b.result)) return false;
    const auto& argument = static_cast<const Argument&>(*b.op);
    if (argument.names_matter && !has_columns(given[i], argument.names)) return false;
  }
  return aliases.empty() || aliases == find_aliases(given);
}

const Value& Recording::contents_of(std::size_t i, std::span<const Value> given) const {
  const auto& [node, cell, slot] = inputs[i];
  const Value& contents = cell.get() ? cell->get_field(slot) : given[i];
  if (contents.is_null())
    throw_error("compile", "the function uses {}, which no longer exists", cell->get_description());
  return contents;
}

void Recording::check_independence(std::span<const Value> given) const {
  const auto actual = [&](const Value& x) -> const Value& {
    if (const auto* argument = get_op_as<Argument>(x.node())) return given[argument->place];
    ParameterState* cell = x->flags.is_placeholder ? get_parameter_state(x.node()) : nullptr;
    return cell && !cell->get_field(ParameterField::value).is_null() ? cell->get_field(ParameterField::value) : x;
  };
  for (const auto& [y, requested, entering, unreached] : independences) {
    PointerIndexMap<Node> places;
    for (int i = 0; const Value& x : requested) places[actual(x).node()] = i++;
    for (const Value& x : entering) {
      // The history of a captured value is among those that enter already.
      const Graph history({&actual(x), 1}, [&](const Node& node) {
        return x->flags.is_placeholder && node.op->traits.is_differentiable;
      });
      for (int i = 0; i < history.size(); ++i) {
        const int found = places.find(history[i]);
        if (found < 0 || same_node(requested[found], x)) continue;
        throw_error(
            "compile",
            "grad is asked for a value from which an argument or a captured value was computed, and no gradient can "
            "flow out through that; compute it inside the function, or use stop_gradient on it");
      }
    }
    // An unreached argument with a history may repeat or overlap a part of y's graph, which only eager code can tell.
    if (std::ranges::all_of(unreached, [&](const Value& x) { return actual(x)->inputs.empty(); })) continue;
    const ScopedOverride grad_enabled(context.grad_enabled, true);
    std::vector<Value> placeholders, contents;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      placeholders.push_back(inputs[i].node);
      contents.push_back(contents_of(i, given));
    }
    require_unreached_are_unrelated(substitute_values(y, placeholders, contents),
                                    requested | std::views::transform(actual) | std::ranges::to<std::vector>(), "grad");
  }
}

Value Recording::output_node(std::size_t i, Tensor numbers) const {
  const auto& [recorded, cell, slot] = outputs[i];
  NodeFlags traits = recorded->flags;
  traits.is_placeholder = false;
  if (!cell.get()) return make_leaf(singleton<Result>, std::move(numbers), traits);
  if (slot == ParameterField::grad) return make_leaf(constant_op, std::move(numbers), {.is_gradient = true});
  return make_leaf(cell->make_value_op(), std::move(numbers), {.requires_grad = true});
}

/// Only a gradient with respect to an argument can tell f(x, x) from a call with two equal values.
Recording record(const CompiledFunction::Body& f, std::span<const Value> arguments) {
  Recording recording = trace(f, arguments, {});
  if (recording.independences.empty()) return recording;
  recording.aliases = find_aliases(arguments);
  const bool are_distinct = std::ranges::equal(recording.aliases, std::views::iota(0UZ, arguments.size()));
  return are_distinct ? recording : trace(f, arguments, recording.aliases);
}

bool do_the_same(const Recording& a, const Recording& b) {
  const auto same_port = [](const Port& p, const Port& q) { return p.cell.get() == q.cell.get() && p.slot == q.slot; };
  if (!std::ranges::equal(a.inputs, b.inputs, same_port) || !std::ranges::equal(a.outputs, b.outputs, same_port)) {
    return false;
  }
  if (a.grad_effects != b.grad_effects) return false;
  const Roots a_roots = inputs_and_roots(a);
  const Roots b_roots = inputs_and_roots(b);
  const Graph x = sort_unknowns(a_roots);
  const Graph y = sort_unknowns(b_roots);
  if (x.size() != y.size() || !std::ranges::equal(x.roots(), y.roots())) return false;
  for (int i = 0; i < x.size(); ++i) {
    if (i >= std::ssize(a.inputs) && !is_constant(x[i]) && x[i].inputs.empty()) {
      throw_error("compile", "the function uses a value that was kept from another recording; pass it as an argument");
    }
    if (!alike(x[i], y[i]) || !std::ranges::equal(x.inputs(i), y.inputs(i))) return false;
  }
  return true;
}

void interpret(const Recording& recording, std::span<const Value> arguments, Value* results) {
  const ScopedOverride remember(context.grad_enabled, true);
  const Roots unknown = inputs_and_roots(recording);
  const Graph graph = sort_unknowns(unknown);
  const Roots known = rewrite(graph, [&](int i, std::span<const Value> inputs) {
    if (i < std::ssize(recording.inputs)) return recording.contents_of(i, arguments);
    return is_constant(graph[i]) ? Value(constant_in(graph[i])) : reapply_op(graph[i], inputs);
  });
  const std::span outputs = std::span(known).subspan(recording.inputs.size(), recording.outputs.size());
  require_finite({outputs.data() + outputs.size(), known.data() + known.size() - recording.may_throw.size()});
  for (std::size_t i = 0; const auto& [recorded, cell, slot] : recording.outputs) {
    (cell.get() ? cell->get_field(slot) : results[i]) = recording.output_node(i, outputs[i]->result);
    ++i;
  }
}

}  // namespace backflow
