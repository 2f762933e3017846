#include "non_finite.hpp"

#include <cmath>
#include <ostream>

#include "../support/throw_error.hpp"
#include "../tensor/view.hpp"
#include "../tracer.hpp"
#include "gradient_snapshot.hpp"

namespace backflow {
namespace {

/// The op of `node`, with its name or else `alias`, the name of a view of it.
std::string describe_node(const Value& node, const std::string& alias = "") {
  const std::string& name = node.name().empty() ? alias : node.name();
  const std::string scope_suffix = node->scope.get() ? " in " + node->scope->text : "";
  return name.empty() ? format_text("{}{}", node.op(), scope_suffix)
                      : format_text("{} \"{}\"{}", node.op(), name, scope_suffix);
}

/// The index in x from which y[element] was computed, or -1 if the op defines no such mapping.
Index get_source_index(const Value& y, const Value& x, Index element) {
  if (x.size() == 1) return 0;
  const bool preserves_indices =
      y->op->traits.is_elementwise || (get_view_offset(y.node()) == 0 && x.size() == y.size());
  return preserves_indices ? element : -1;
}

/// As in "NaN at element 3 of the shape [5], where 2 of 5 are not finite".
std::string describe_element(const Value& elements, Index element) {
  const double element_value = elements->result.at(element);
  std::string text = std::isnan(element_value) ? "NaN" : format_text("{}", element_value);
  if (elements.size() == 1) return text;
  return format_text("{} at element {} of the shape {} ({} of {} are not finite)", text, element, elements.shape(),
                     Statistics(elements).non_finite_count, elements.size());
}

std::string describe_inputs(const Value& y, Index element) {
  std::vector<std::string> inputs;
  for (const Value& x : y.inputs().first(std::min<std::size_t>(y.inputs().size(), 3))) {
    const Index source_index = get_source_index(y, x, element);
    inputs.push_back(source_index < 0 ? format_text("{} of shape {}", describe_node(x), x.shape())
                                      : format_text("{} ({})", x->result.at(source_index), describe_node(x)));
  }
  return inputs.empty() ? "" : " from the input " + join_strings(inputs, " and ");
}

/// A non-finite input that y[element] depends on, and the element index in it; or a null value.
std::pair<Value, Index> find_non_finite_input(const Value& y, Index element) {
  for (int k = 0; const Value& x : y.inputs()) {
    if (!y->op->depends_on_input(y.node(), k++, element)) continue;
    const Index mapped_index = get_source_index(y, x, element);
    const Index source_index = mapped_index < 0 ? find_non_finite_index(x) : mapped_index;
    if (source_index >= 0 && !std::isfinite(x->result.at(source_index))) return {x, source_index};
  }
  return {};
}

/// Follows non-finite inputs, at the same index if possible, so that elements masked by `where` are not reported.
NonFinite find_origin(Value y, Index element) {
  std::string alias;
  for (auto source = find_non_finite_input(y, element); !source.first.is_null();
       source = find_non_finite_input(y, element)) {
    if (get_view_offset(y.node()) < 0) alias.clear();
    if (get_view_offset(y.node()) >= 0 && !y.name().empty()) alias = y.name();
    std::tie(y, element) = source;
  }
  return {y, element,
          format_text("{} {} {}{}", describe_node(y, alias), y.inputs().empty() ? "holds" : "gave",
                      describe_element(y, element), describe_inputs(y, element))};
}

}  // namespace

Index find_non_finite_index(const Value& value) {
  require_concrete(value, "first_non_finite");
  return find_non_finite_index(get_view(value->result));
}

std::optional<NonFinite> find_non_finite(const GradientSnapshot& snapshot) {
  const Graph& graph = snapshot.graph;
  const Value output = graph.value(graph.size() - 1);
  if (const Index element = find_non_finite_index(output); element >= 0) return find_origin(output, element);

  // A non-finite gradient is relevant if it propagates to a parameter; or, if there is none, to any leaf.
  std::vector<bool> is_relevant(graph.size());
  for (int y = 0; y < graph.size(); ++y) {
    if (snapshot.gradients[y].is_null() || find_non_finite_index(snapshot.gradients[y]) < 0) continue;
    const bool is_target_leaf = graph.inputs(y).empty() && graph[y].flags.requires_grad == output->flags.requires_grad;
    is_relevant[y] = is_target_leaf || std::ranges::any_of(graph.inputs(y), [&](int x) { return is_relevant[x]; });
  }
  for (int y = graph.size() - 1; y >= 0; --y) {
    if (std::ranges::none_of(graph.inputs(y), [&](int x) { return is_relevant[x]; })) continue;
    for (int k = 0; const Value& contribution : snapshot.compute_gradient_contributions(y)) {
      if (!is_relevant[graph.inputs(y)[k++]]) continue;
      const Index element = contribution.is_null() ? -1 : find_non_finite_index(contribution);
      if (element < 0) continue;
      const Value node = graph.value(y);
      const std::string inputs = contribution.shape() == node.shape() ? describe_inputs(node, element) : "";
      return NonFinite{node, element,
                       format_text("the derivative of {} gave {}{}", describe_node(node),
                                   describe_element(contribution, element), inputs),
                       true};
    }
  }
  return std::nullopt;
}

std::optional<NonFinite> first_non_finite(const Value& value) {
  if (const Index element = find_non_finite_index(value); element >= 0) return find_origin(value, element);
  if (value.size() != 1 || value.inputs().empty()) return std::nullopt;
  return find_non_finite(GradientSnapshot(value, "first_non_finite"));
}

void require_finite(const std::vector<Value>& values) {
  for (const Value& value : values) {
    if (context.tracer) {
      context.tracer->require_finite(value);
    } else if (const Index element = find_non_finite_index(value); element >= 0) {
      throw NotFinite(format_text(
          "[step] the {} is not finite, so nothing was changed: {}. If training has diverged, lower the learning "
          "rate or standardize the inputs",
          &value == values.data() ? "loss" : "gradient or update", find_origin(value, element).message));
    }
  }
}

std::ostream& operator<<(std::ostream& out, const NonFinite& found) { return out << found.message; }

}  // namespace backflow
