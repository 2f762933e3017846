// A requested value that y does not reach is related to y if y's graph holds a duplicate of it, or if it selects
// elements that y reads by another path. Paths through other requested values do not count, since the caller
// treats those as distinct variables.
#include "unreached.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "../graph.hpp"
#include "../support/throw_error.hpp"
#include "basic_ops.hpp"
#include "primitive.hpp"
#include "slice_concat.hpp"

namespace backflow {
namespace {

class UnreachedValueChecker {
 public:
  /// `roots` is y and then the requested values. The sort lists all of y's graph before any other node.
  explicit UnreachedValueChecker(const std::vector<Value>& roots)
      : graph_(roots, [](const Node& x) { return x.op->traits.is_differentiable; }),
        y_index_(graph_.roots()[0]),
        is_requested_(graph_.size()) {
    for (const int root : graph_.roots().subspan(1)) is_requested_[root] = true;
  }

  /// The index of an unreached value that repeats a computation of y's graph on at least one of its nodes; or -1.
  int find_duplicate() const {
    std::map<std::vector<Index>, int> first_with_key;
    std::vector<int> value_numbers(graph_.size());
    std::vector<bool> uses_y_graph(graph_.size());
    for (int i = 0; i < graph_.size(); ++i) {
      value_numbers[i] = i;
      uses_y_graph[i] = i <= y_index_ || std::ranges::any_of(graph_.inputs(i), [&](int x) { return uses_y_graph[x]; });
      std::vector<Index> key = make_key(i);
      if (key.empty() || (is_requested_[i] && i <= y_index_)) continue;
      for (const int input : graph_.inputs(i)) key.push_back(value_numbers[input]);
      const int first = first_with_key.try_emplace(std::move(key), i).first->second;
      if (!is_requested_[i]) value_numbers[i] = first;
      if (is_requested_[i] && uses_y_graph[i] && first <= y_index_) return i;
    }
    return -1;
  }

  /// The index of an unreached value that selects an element which y's graph reads; or -1.
  int find_overlap() {
    std::vector<std::pair<int, int>> selections;  // Each is a selection, and the requested value that it is a part of.
    for (const int root : graph_.roots().subspan(1)) {
      std::set<int> visited;
      for (std::vector<int> parts(root > y_index_ ? 1 : 0, root); !parts.empty();) {
        const int part = parts.back();
        parts.pop_back();
        if (part <= y_index_) return root;
        if (!visited.insert(part).second) continue;
        const int source = is_selection(part) ? find_source(graph_.inputs(part)[0]) : part;
        if (source > y_index_ && get_op_as<Concat>(graph_[source])) {
          parts.append_range(graph_.inputs(source));
        } else if (source != part) {
          sources_.try_emplace(source);
          selections.emplace_back(part, root);
        }
      }
    }
    mark_as_read(y_index_);
    for (int i = 0; i <= y_index_; ++i) {
      if (is_selection(i)) continue;
      for (const int input : graph_.inputs(i)) mark_as_read(input);
    }
    for (const auto& [selection, root] : selections) {
      const int source = find_source(graph_.inputs(selection)[0]);
      const std::vector<bool>& is_read = sources_[source].is_read;
      if (is_read.empty()) continue;
      const Value selected = select_indices(selection, source);
      if (std::ranges::any_of(selected.elements<double>(), [&](double index) { return is_read[Index(index)]; }))
        return root;
    }
    return -1;
  }

  Index get_list_index(int i) const {
    return std::ranges::find(graph_.roots().subspan(1), i) - graph_.roots().begin() - 1;
  }

 private:
  struct SelectionSource {
    Value indices{};              // 0, 1, 2 and so on, in the shape of the source.
    std::vector<bool> is_read{};  // It is empty until y's graph reads an element.
  };

  /// What identifies node i apart from its inputs. It is empty for a variable, which equals only itself.
  std::vector<Index> make_key(int i) const {
    const Node& node = graph_[i];
    const bool is_literal = node.inputs.empty() && node.flags.is_weakly_typed && !node.flags.is_placeholder;
    if (is_literal && node.size() == 1) return {std::bit_cast<Index>(node.result.get_scalar())};
    if (graph_.inputs(i).empty() || get_op_as<VariableOp>(node)) return {};
    std::vector<Index> key{std::bit_cast<Index>(node.op->name), std::to_underlying(node.dtype()),
                           std::ssize(node.shape())};
    key.append_range(node.shape());
    key.append_range(node.op->get_attributes());
    return key;
  }

  bool is_selection(int i) const { return !graph_.inputs(i).empty() && selects_elements(graph_[i]); }

  int find_source(int i) const {
    while (is_selection(i) && !is_requested_[i]) i = graph_.inputs(i)[0];
    return i;
  }

  /// Applies the selections from `source` to node i to the source's element indices. If a `take` has indices that are
  /// unknown during tracing, it may select any element.
  Value select_indices(int i, int source) {
    Value& source_indices = sources_[source].indices;
    if (source_indices.is_null()) {
      std::vector<double> indices(graph_[source].size());
      std::ranges::iota(indices, 0);
      source_indices = array(indices, graph_[source].shape());
    }
    std::vector<int> path;
    for (; i != source; i = graph_.inputs(i)[0]) path.push_back(i);
    Value selected = source_indices;
    for (; !path.empty(); path.pop_back()) {
      const Node& node = graph_[path.back()];
      std::vector<Value> inputs(node.inputs.begin(), node.inputs.end());
      inputs[0] = selected;
      selected = make_node(*node.op, inputs, node.shape(), Dtype::f64);
      if (selected->flags.is_placeholder) {
        if (node.inputs.size() > 1) return source_indices;
        selected = inputs[0];  // `deferred` only marks a constant as a placeholder.
      }
    }
    return selected;
  }

  void mark_as_read(int i) {
    const int source = find_source(i);
    if (!sources_.contains(source) || !marked_.insert(i).second) return;
    const Value selected = select_indices(i, source);
    std::vector<bool>& is_read = sources_[source].is_read;
    is_read.resize(graph_[source].size());
    for (const double index : selected.elements<double>()) is_read[Index(index)] = true;
  }

  Graph graph_;
  int y_index_;
  std::vector<bool> is_requested_;
  std::map<int, SelectionSource> sources_;  // The keys are the nodes that unreached values select from.
  std::set<int> marked_;
};

}  // namespace

void require_unreached_are_unrelated(const Value& y, std::span<const Value> xs, std::string_view caller) {
  std::vector<Value> roots{y};
  roots.append_range(xs);
  UnreachedValueChecker checker(roots);
  int related = checker.find_duplicate();
  if (related < 0) related = checker.find_overlap();
  if (related < 0) return;
  const Index index = checker.get_list_index(related);
  throw_error(
      caller,
      "xs[{}], the result of {}, is not in y's graph, although y uses the same elements: each op call makes a new "
      "value. Store it in a variable and build y from that, or differentiate with respect to its input",
      index, xs[index].op());
}

}  // namespace backflow
