// Decides what runs together. A stage is work on the same rows, which can go a chunk of rows at a time. Within a
// stage, a loop is elementwise work on one size, which can stay in registers.
#pragma once

#include "passes.hpp"

namespace backflow {

enum class Form : std::uint8_t {
  none,    // An input, a constant or a view has nothing to run.
  scalar,  // This is an elementwise op on one element.
  loop,    // This is an elementwise op on a tensor, the sum of one, or a matrix times a vector.
  call,    // This is any other op.
};

struct Schedule {
  explicit Schedule(const Graph& graph);

  /// What is to be done for one node.
  struct Task {
    Form form = Form::none;
    TilingRule rule{};
    Index rows = -1;   // It is -1 if the op needs whole inputs.
    Index size = 0;    // That of its loop.
    int source = 0;    // The node in whose memory it lies: itself, unless it is a view.
    Index offset = 0;  // It lies so many bytes in.
    int stage = -1, step = -1;
    int last_step = -1;   // The last step of its own stage that uses it.
    int last_stage = -1;  // The last other stage that uses it; for a root, one that never comes.
  };
  using Step = std::span<const int>;  // The nodes of a loop, or one other node.

  bool splits(int i, int input) const { return tasks[i].rows >= 0 && input < 32 && (tasks[i].rule.split >> input & 1); }

  std::vector<Task> tasks;
  std::vector<int> order;
  std::vector<std::vector<Step>> stages;
};

}  // namespace backflow
