// Gives every result a place in memory, and turns a schedule into a Program's steps.
#pragma once

#include <map>

#include "program.hpp"
#include "schedule.hpp"

namespace backflow {

/// Hands out the memory after one base, and takes it back when its last user has run.
class Arena {
 public:
  explicit Arena(Address::Base base) : base_(base) {}

  /// Room for a tensor: whole blocks, and a little more for large ones, or they would all compete for the same
  /// cache sets.
  Address take(Index bytes) {
    std::vector<Index>& spare = free_[bytes];
    if (spare.empty()) {
      const Index stagger = bytes >= 2048 ? 5 * buffer_alignment : 0;
      return append(rounded_up(bytes, buffer_padding) + stagger, buffer_alignment);
    }
    const Address address{base_, spare.back()};
    spare.pop_back();
    return address;
  }
  void give_back(const Address& address, Index bytes) { free_[bytes].push_back(address.offset); }

  /// Room for one number, right after the last.
  Address take_number(Dtype dtype) { return append(get_element_size(dtype), get_element_size(dtype)); }
  Address take_for(const Node& node) {
    return node.size() == 1 ? take_number(node.dtype()) : take(node.result.bytes());
  }
  Index size() const { return rounded_up(end_, buffer_alignment); }

 private:
  static Index rounded_up(Index bytes, Index unit) { return (bytes + unit - 1) / unit * unit; }
  Address append(Index bytes, Index alignment) {
    const Index start = rounded_up(end_, alignment);
    end_ = start + bytes;
    return {base_, start};
  }

  Address::Base base_;
  Index end_ = 0;
  std::map<Index, std::vector<Index>> free_;
};

struct Layout {
  /// Where node i is for the stage at hand, which may take it by rows.
  Address address(int i, Index rows = -1) const {
    const Schedule::Task& task = schedule.tasks[i];
    const Address& home = homes[task.source];
    const bool moves = chunked && rows > 0 && home.base != Address::scratch;
    return {home.base, home.offset + task.offset, moves ? graph[i].result.bytes() / rows : 0};
  }

  const Graph& graph;
  const Schedule& schedule;
  std::vector<Address> homes;  // Each node that is kept in memory has one; a chunked sum has that of its part.
  Arena scratch{Address::scratch};
  bool chunked = false;  // Whether the stage at hand is.
};

/// The graph's roots are the recording's outputs, and then the checks.
Program lay_out(const Graph& graph, const Recording& recording);

/// The instructions for a loop's nodes. Those that have a home are stored there.
LoopStep assemble(Layout& layout, Schedule::Step nodes);

}  // namespace backflow
