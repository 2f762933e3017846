// Graph inspection. It modifies neither the graph nor any parameter's grad(). docs/formats.md describes the JSON.
//   gradient_snapshot  a graph with all of its gradients, which is the input of every dump format
//   json, text         the snapshot as JSON; as a table, and for Graphviz
//   dump               file output, and the HTML page that embeds the viewer
//   non_finite         the origin of a NaN or an infinity
//   printing           values as text
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "../node.hpp"

namespace backflow {

struct DumpOptions {
  Index max_elements = 1000;  // A larger tensor is written as a summary.
  bool flows = false;         // Adds each node's gradient contribution to each input. HTML always has them.
};

/// Every node that `value` was computed from, with its gradient if `value` is a scalar.
/// Include <nlohmann/json.hpp> to use the result.
nlohmann::json to_json(const Value& value, const DumpOptions& options = {});

/// Writes the graph as .json, as .dot for Graphviz, or as an .html page that opens offline.
void dump(const Value& value, const std::string& path, const DumpOptions& options = {});
/// The HTML page, as a string.
std::string to_html(const Value& value, const DumpOptions& options = {});

/// The graph as an aligned table. For a large graph, it shows the last 200 nodes.
std::string summary(const Value& value);

/// Nodes created during its lifetime are tagged with `name`, and collapse into one group in the viewer. Scopes nest.
class Scope {
 public:
  explicit Scope(const std::string& name);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  const ScopePath* parent_;
  IntrusivePtr<const ScopePath> path_;
};

}  // namespace backflow
