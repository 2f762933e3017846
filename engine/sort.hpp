// The topological sort of the backward pass: a node may be visited once all of its consumers have been. A node with
// one owner has one consumer, and is ready as soon as that reaches it. A shared node waits in the bucket of its depth,
// which is less than that of any consumer, until all deeper nodes are done. The graph is traversed once, iteratively.
#pragma once

#include "node.hpp"
#include "support/pointer_index_map.hpp"

namespace backflow {

class TopologicalSort {
 public:
  /// A node, and the sum of the scalar terms that its consumers have contributed to its gradient.
  struct Entry {
    const Node* node;
    double gradient;
  };

  explicit TopologicalSort(unsigned max_depth) : buckets_(Index{max_depth} + 1), depth_(max_depth) {
    waiting_.push_back({});
  }

  [[gnu::always_inline]] void push_ready(const Node& x, double term) { ready_.push_back({&x, term}); }

  [[gnu::always_inline]] void push_shared(const Node& x, unsigned depth, double term) {
    int& index = waiting_indices_[x];
    if (index < 0) {
      index = waiting_.size();
      waiting_.push_back({{&x, 0}, std::exchange(buckets_[depth], index)});
    }
    waiting_[index].entry.gradient += term;
  }

  /// The next node in reverse topological order. After the last, its node is null.
  [[gnu::always_inline]] Entry pop() {
    if (!ready_.empty()) return ready_.pop_back();
    while (buckets_[depth_] == 0 && depth_ > 0) --depth_;
    const WaitingEntry& first = waiting_[buckets_[depth_]];
    buckets_[depth_] = first.next;
    return first.entry;
  }

 private:
  struct WaitingEntry {
    Entry entry;
    int next;
  };

  ScratchVector<Entry> ready_;
  ScratchVector<WaitingEntry> waiting_;  // Each bucket is a linked list that ends with the empty entry 0.
  ScratchVector<int> buckets_;
  PointerIndexMap<Node> waiting_indices_;
  unsigned depth_;  // All deeper buckets are empty.
};

}  // namespace backflow
