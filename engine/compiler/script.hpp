#pragma once

#include <deque>

#include "program.hpp"

namespace backflow {

/// A stage as one thread runs it: a flat list of actions, with pointers in place of addresses.
class Script {
 public:
  /// An address whose base is still null changes from run to run, and becomes a relocation.
  Script(const Stage& stage, std::span<void* const> bases);
  Script(const Script&) = delete;
  Script& operator=(const Script&) = delete;

  void run(void* const* bases, Index first_row, Index rows) {
    for (const auto& [pointer, address] : relocations_) *pointer = address.in(bases, first_row);
    if (rows != rows_) resize(rows);
    actions_[0].run(actions_.data());
  }

 private:
  struct Call {
    const Primitive* kernel;
    std::vector<Shape> shapes;
    std::vector<View> views;  // The result comes first.
  };

  static void run_loop(const ScalarInstruction* now);
  static void run_call(const ScalarInstruction* now);
  void add(const ScalarStep& step);
  void add(const LoopStep& step);
  void add(const CallStep& step);
  void link(void*& pointer, const Address& address);
  void resize(Index rows);

  std::vector<std::pair<void**, Address>> relocations_;
  std::vector<ScalarInstruction> actions_;
  Index rows_;
  std::vector<Index*> per_row_;  // These sizes go with the number of rows.
  std::vector<std::vector<Instruction>> loops_;
  std::deque<Call> calls_;
  std::span<void* const> fixed_bases_;
};

}  // namespace backflow
