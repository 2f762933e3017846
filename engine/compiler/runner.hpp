#pragma once

#include "script.hpp"

namespace backflow {

/// The memory for one call of a Program at a time. Outputs go to spare nodes, and are swapped in if all went well.
class Runner {
 public:
  Runner(const Recording& recording, const Program& program);

  /// False if one of the program's checks failed; then nothing has changed.
  bool run(std::span<const Value> arguments, Value* results);

 private:
  /// Each thread has one.
  struct Worker {
    Buffer scratch;
    std::vector<void*> bases;
    std::vector<std::unique_ptr<Script>> scripts{};  // There is one for each stage.
  };

  /// An input or an output. A lone number is copied to or from its `place`; for a tensor, `place` is its base.
  struct Binding {
    enum Kind : std::uint8_t { f64, f32, tensor };
    Value* slot;  // It is null for an argument or a result.
    void* place;
    int port;
    Kind kind;
  };

  Binding bind(const Port& port, int index, const Address& address);
  void add_worker();
  Value new_output(int port) const;
  Tensor& get_writable_result(Value& output, int port) const;
  void read_inputs(std::span<const Value> arguments);
  void prepare_tensors();
  void run_stages();
  void run_chunks(std::size_t index);
  void add_partials(const Stage& stage, Index chunks);
  void write_outputs(Value* results);

  const Recording& recording_;
  const Program& program_;
  Buffer shared_, partials_;
  std::vector<double> totals_;
  std::vector<Worker> workers_;
  std::vector<Binding> inputs_, outputs_;     // The outputs that are tensors come first.
  std::vector<std::array<Value, 2>> spares_;  // Each output has two, since the caller may still hold the last result.
  std::vector<View> checks_;
};

}  // namespace backflow
