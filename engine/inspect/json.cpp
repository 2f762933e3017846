#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include "../support/throw_error.hpp"
#include "../tensor/view.hpp"
#include "gradient_snapshot.hpp"

namespace backflow {
namespace {

/// Strict JSON has no NaN or infinity, so those are strings.
nlohmann::json encode_number(double x) {
  if (std::isfinite(x)) return x;
  if (std::isnan(x)) return "NaN";
  return x > 0 ? "Infinity" : "-Infinity";
}

nlohmann::json encode_nested_array(const View& elements, std::size_t axis, Index& next_index) {
  if (axis == elements.shape.size()) return encode_number(elements.at(next_index++));
  nlohmann::json list = nlohmann::json::array();
  const Index length = elements.size > 0 ? elements.shape[axis] : std::min<Index>(elements.shape[axis], 1000);
  for (Index i = 0; i < length; ++i) list.push_back(encode_nested_array(elements, axis + 1, next_index));
  return list;
}

nlohmann::json encode_elements(const Value& value, const DumpOptions& options) {
  if (value.is_null()) return nullptr;
  if (Index next_index = 0; value.size() <= std::max<Index>(options.max_elements, 1)) {
    return encode_nested_array(get_view(value->result), 0, next_index);
  }
  const Statistics statistics(value);
  return {{"min", encode_number(statistics.min)},
          {"max", encode_number(statistics.max)},
          {"mean", encode_number(statistics.mean)},
          {"norm", encode_number(statistics.norm)},
          {"non_finite", statistics.non_finite_count}};
}

/// Writes an object's fields in the order in which they are added.
class ObjectWriter {
 public:
  ObjectWriter(std::ostream& out, bool inside_html) : out_(out), inside_html_(inside_html) {}

  void add(std::string_view key, const nlohmann::json& value) {
    std::string text = value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    for (std::size_t position = 0; inside_html_ && (position = text.find('<', position)) != text.npos;) {
      text.replace(position, 1, "\\u003c");  // Otherwise a name could end the script element.
    }
    out_ << std::exchange(separator_, ',') << '"' << key << "\":" << text;
  }
  void close() {
    out_ << '}';
    separator_ = '{';
  }

 private:
  std::ostream& out_;
  bool inside_html_;
  char separator_ = '{';
};

void write_node(const GradientSnapshot& snapshot, int i, const DumpOptions& options, ObjectWriter& object) {
  const Value node = snapshot.graph.value(i);
  const std::span<const int> inputs = snapshot.graph.inputs(i);
  object.add("id", i);
  object.add("op", node.op());
  object.add("name", node.name());
  object.add("inputs", std::vector(inputs.begin(), inputs.end()));
  object.add("shape", node.shape());
  object.add("dtype", get_dtype_name(node.dtype()));
  object.add("value", encode_elements(node, options));
  object.add("grad", encode_elements(snapshot.gradients[i], options));
  if (node->scope.get()) object.add("scope", node->scope->text);
  const auto to_json_list = [&](const std::vector<Value>& values) {
    nlohmann::json list;
    for (const Value& value : values) list.push_back(encode_elements(value, options));
    return list;
  };
  if (options.flows && !inputs.empty() && !snapshot.gradients[snapshot.graph.size() - 1].is_null()) {
    object.add("flows", to_json_list(snapshot.compute_gradient_contributions(i)));
    const std::vector<Value> derivatives = snapshot.compute_local_derivatives(i);
    if (!derivatives.empty()) object.add("slopes", to_json_list(derivatives));
  }
  object.close();
}

}  // namespace

/// It writes one node per line, so that two runs can be diffed, and a large graph is never held as JSON.
void write_json(const GradientSnapshot& snapshot, const DumpOptions& options, std::ostream& out, bool inside_html) {
  const Graph& graph = snapshot.graph;
  ObjectWriter object(out, inside_html);
  out << format_text(R"({{"format": "backflow-graph", "version": 1, "output": {}, )", graph.size() - 1);
  if (const std::optional<NonFinite> found = find_non_finite(snapshot)) {
    int id = 0;
    while (&graph[id] != &found->node.node()) ++id;
    out << R"("first_non_finite": )";
    object.add("node", id);
    object.add("in", found->in_gradient ? "gradient" : "value");
    object.add("message", found->message);
    object.close();
    out << ", ";
  }
  out << R"("nodes": [)";
  for (int i = 0; i < graph.size(); ++i) {
    out << (i == 0 ? "\n" : ",\n");
    write_node(snapshot, i, options, object);
  }
  out << "\n]}\n";
}

nlohmann::json to_json(const Value& value, const DumpOptions& options) {
  std::stringstream text;
  write_json(GradientSnapshot(value, "to_json"), options, text, false);
  return nlohmann::json::parse(std::move(text).str());
}

}  // namespace backflow
