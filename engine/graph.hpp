#pragma once

#include "node.hpp"
#include "support/pointer_index_map.hpp"

namespace backflow {

/// The nodes that some roots depend on, each listed once, after all of its inputs. The backward pass needs this list
/// only to find the paths to particular nodes; dumps and the compiler work on it.
class Graph {
 public:
  /// A depth-first search with an explicit stack, which follows the inputs of a node only if `can_enter(node)`.
  Graph(std::span<const Value> roots, auto can_enter) : root_count_(static_cast<int>(roots.size())) {
    struct Frame {
      const Node* node;
      const Value* next_input;
      int first_edge, next_edge, end_edge;
    };
    const auto make_frame = [&](const Node* node, std::span<const Value> inputs) {
      const int first_edge = edges_.size();
      edges_.append_uninitialized(std::ssize(inputs));
      return Frame{node, inputs.data(), first_edge, first_edge, edges_.size()};
    };
    PointerIndexMap<Node> shared_indices;  // A node with one owner is reached only once, and needs no entry.
    ScratchVector<Frame> stack;
    for (Frame frame = make_frame(nullptr, roots); frame.node || frame.next_edge < frame.end_edge;) {
      if (frame.next_edge == frame.end_edge) {
        if (!frame.node->is_unique()) shared_indices[*frame.node] = size();
        entries_.push_back({frame.node, frame.first_edge, frame.end_edge});
        frame = stack.pop_back();
        edges_[frame.next_edge++] = size() - 1;
        continue;
      }
      const Node& x = (frame.next_input++)->node();
      if (const int index = x.is_unique() ? -1 : shared_indices.find(x); index >= 0) {
        edges_[frame.next_edge++] = index;
      } else {
        stack.push_back(frame);
        frame = make_frame(&x, can_enter(x) ? x.inputs : std::span<const Value>());
      }
    }
  }

  int size() const { return entries_.size(); }
  const Node& operator[](int i) const { return *entries_[i].node; }
  Value value(int i) const { return Value(*entries_[i].node); }
  /// The indices of node i's inputs, and of the roots.
  std::span<const int> inputs(int i) const { return get_edges(entries_[i].first_edge, entries_[i].end_edge); }
  std::span<const int> roots() const { return get_edges(0, root_count_); }

 private:
  struct Entry {
    const Node* node;
    int first_edge, end_edge;
  };
  std::span<const int> get_edges(int first, int end) const { return {edges_.begin() + first, edges_.begin() + end}; }

  ScratchVector<Entry> entries_;
  ScratchVector<int> edges_;
  int root_count_;
};

}  // namespace backflow
