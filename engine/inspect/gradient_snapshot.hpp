#pragma once

#include "../graph.hpp"
#include "../support/floating_point.hpp"
#include "inspect.hpp"
#include "non_finite.hpp"

namespace backflow {

/// A graph, with the gradient of each node.
struct GradientSnapshot {
  GradientSnapshot(const Value& value, std::string_view op);

  /// What node y contributes to the gradient of each input; for a slice or a take, in y's shape. An entry is
  /// null if there is no contribution.
  std::vector<Value> compute_gradient_contributions(int y) const;
  /// The derivative of an elementwise node y with respect to each input, for each element. For other ops it is empty.
  std::vector<Value> compute_local_derivatives(int y) const;

  FloatingPointGuard floating_point;  // It also covers the statistics that a dump computes.
  Graph graph;
  ScratchVector<Value> gradients;  // An entry is null if no gradient reaches the node.
};

/// As `first_non_finite`, which calls this if the value itself is finite.
std::optional<NonFinite> find_non_finite(const GradientSnapshot& snapshot);

void write_json(const GradientSnapshot& snapshot, const DumpOptions& options, std::ostream& out, bool inside_html);
void write_dot(const GradientSnapshot& snapshot, std::ostream& out);

/// These are of the finite elements, and NaN if there are none.
struct Statistics {
  explicit Statistics(const Value& value);
  double min, max, mean = 0, norm = 0;
  Index non_finite_count = 0;
};

}  // namespace backflow
