// A graph as a text table, and in Graphviz DOT format.
#include <nlohmann/json.hpp>
#include <ostream>

#include "../parameter_state.hpp"
#include "../support/throw_error.hpp"
#include "gradient_snapshot.hpp"

namespace backflow {
namespace {

/// A scalar, or a tensor's range.
std::string summarize_value(const Value& value) {
  if (value.is_null() || value.size() == 0) return "";
  if (value.size() == 1) return format_text("{:.5g}", value.item());
  const Statistics statistics(value);
  return statistics.non_finite_count > 0 ? format_text("{} not finite", statistics.non_finite_count)
                                         : format_text("{:.3g} to {:.3g}", statistics.min, statistics.max);
}

/// A name on one line and in valid UTF-8: JSON-escaped, except for quotes and backslashes.
std::string escape_name(std::string_view name) {
  const std::string json = nlohmann::json(name).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  std::string text;
  for (std::size_t i = 1; i + 1 < json.size(); ++i) {
    if (json[i] == '\\' && (json[i + 1] == '"' || json[i + 1] == '\\')) ++i;
    text += json[i];
  }
  return text;
}

std::string escape_dot_label(std::string_view raw) {
  std::string text;
  for (const char c : escape_name(raw.substr(0, 1000))) {
    if (c == '"' || c == '\\') text += '\\';
    text += c;
    if (c == '&') text += "amp;";
  }
  return text;
}

std::string_view get_dot_style(const Node& node) {
  if (get_parameter_state(node)) return R"(style="filled,bold", fillcolor="#ffe9b8")";
  return node.inputs.empty() ? R"(style=filled, fillcolor="#dcecfb")" : "style=rounded";
}

std::string format_input_list(std::span<const int> inputs) {
  constexpr std::size_t max_input_count = 6;
  std::vector<std::string> labels;
  for (const int input : inputs.first(std::min(inputs.size(), max_input_count)))
    labels.push_back(std::to_string(input));
  if (inputs.size() > max_input_count) labels.emplace_back("...");
  return join_strings(labels, ", ");
}

}  // namespace

std::string summary(const Value& value) {
  const GradientSnapshot snapshot(value, "summary");
  const Graph& graph = snapshot.graph;
  const int first = std::max(0, graph.size() - 200);
  std::vector<std::array<std::string, 6>> rows{{"node", "op", "inputs", "shape", "value", "gradient"}};
  for (int i = first; i < graph.size(); ++i) {
    const Value node = graph.value(i);
    rows.push_back({format_text("{} {}", i, escape_name(node.name())), escape_name(node.op()),
                    format_input_list(graph.inputs(i)), to_printable(node.shape()), summarize_value(node),
                    summarize_value(snapshot.gradients[i])});
  }
  std::array<std::size_t, 6> widths{};
  for (const auto& row : rows) {
    for (std::size_t j = 0; j < row.size(); ++j) widths[j] = std::max(widths[j], row[j].size());
  }
  std::string text = first > 0 ? format_text("({} earlier nodes are left out)\n", first) : "";
  for (const auto& row : rows) {
    for (std::size_t j = 0; j < row.size(); ++j) text += format_text("{:{}}", row[j], widths[j] + 2);
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

void write_dot(const GradientSnapshot& snapshot, std::ostream& out) {
  out << "digraph backflow {\n  rankdir=LR;\n  node [shape=box, fontname=\"sans-serif\", fontsize=10];\n";
  for (int i = 0; i < snapshot.graph.size(); ++i) {
    const Value node = snapshot.graph.value(i);
    std::string label = escape_dot_label(node.name().empty() ? node.op() : node.name());
    if (!node.shape().empty()) label += ' ' + to_printable(node.shape());
    label += "\\nvalue " + summarize_value(node);
    if (const std::string gradient = summarize_value(snapshot.gradients[i]); !gradient.empty())
      label += "\\ngrad " + gradient;
    out << format_text("  n{} [{}, label=\"{}\"];\n", i, get_dot_style(node.node()), label);
    for (const int input : snapshot.graph.inputs(i)) out << format_text("  n{} -> n{};\n", input, i);
  }
  out << "}\n";
}

}  // namespace backflow
