// From a recording to a Program: the passes, in their order.
#include "../support/floating_point.hpp"
#include "lay_out.hpp"

namespace backflow {
namespace {

/// Outputs are written straight into new nodes, so each tensor needs memory of its own. A scalar is copied out later,
/// so it may not lie in an input or in another output.
void give_outputs_own_memory(Roots& roots) {
  const auto source_of = [](const Value& root) -> const Node& {
    const Node* node = &root.node();
    while (!is_constant(*node) && get_view_offset(*node) >= 0) node = &node->input(0);
    return *node;
  };
  const auto is_computed = [](const Node& y) { return !is_constant(y) && !y.inputs.empty(); };
  PointerIndexMap<Node> taken;
  for (Value& root : roots) {
    const Node& source = source_of(root);
    if (root.size() == 1) continue;
    if (!is_computed(source) || source.size() != root.size() || taken.find(source) >= 0) root = defer(root) * 1;
    taken[source_of(root)] = 0;
  }
  for (Value& root : roots) {
    const Node& source = source_of(root);
    if (root.size() == 1 && root->flags.is_placeholder && (!is_computed(source) || taken.find(source) >= 0))
      root = root * 1;
  }
}

/// Many scalar checks go faster as one sum, since they mostly lie side by side once they are vectorized.
void add_up_checks(Roots& checks) {
  if (checks.size() < 100) return;
  std::array<Value, 2> totals{zeros({}), zeros({}, Dtype::f32)};
  for (const Value& x : checks) totals[std::to_underlying(x.dtype())] += reshape_if_needed(x, {});
  checks.assign(totals.begin(), totals.end());
}

/// It gives 0, and exists to make its inputs run.
struct KeepAlive final : Primitive {
  constexpr KeepAlive() : Primitive("keep_alive", {.is_differentiable = false}) {}
  void run_kernel(const View& y, Views /*x*/) const override { *y.elements<double>() = 0; }
};

/// Adds a check that depends on each node of `may_throw` that the roots do not reach already.
void keep_throwing_nodes(Roots& roots, Roots may_throw) {
  if (may_throw.empty()) return;
  const Graph graph = sort_unknowns(roots);
  PointerIndexMap<Node> reached;
  for (int i = 0; i < graph.size(); ++i) reached[graph[i]] = i;
  std::erase_if(may_throw, [&](const Value& x) { return is_constant(x.node()) || reached.find(x.node()) >= 0; });
  if (!may_throw.empty()) roots.push_back(make_node(singleton<KeepAlive>, may_throw, {}, Dtype::f64));
}

}  // namespace

Program build_program(const Recording& recording, Math math) {
  const FloatingPointGuard floating_point;
  const ScopedOverride remember(context.grad_enabled, true);
  Roots roots = recording.roots();
  const Index recorded_count = std::ssize(roots);
  roots = simplify(expand(roots, math));
  const auto may_throw_begin = roots.begin() + recorded_count - std::ssize(recording.may_throw);
  Roots may_throw(may_throw_begin, roots.begin() + recorded_count);
  roots.erase(may_throw_begin, roots.begin() + recorded_count);
  const auto outputs_end = roots.begin() + std::ssize(recording.outputs);
  Roots checks = finiteness_checks({math == Math::fast ? roots.begin() : outputs_end, roots.end()}, math);
  if (math == Math::fast) add_up_checks(checks);
  roots.erase(outputs_end, roots.end());
  roots.append_range(checks);
  keep_throwing_nodes(roots, std::move(may_throw));

  std::vector<Value> inputs;
  for (const Port& input : recording.inputs) inputs.push_back(input.node);
  roots = fold(merge(vectorize(roots, inputs)));
  if (math == Math::fast) roots = merge(move_factors(roots));
  roots = fuse(roots, math);
  give_outputs_own_memory(roots);
  return lay_out(sort_unknowns(roots), recording);
}

}  // namespace backflow
