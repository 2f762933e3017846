#pragma once

#include <any>

#include "node.hpp"
#include "support/watched.hpp"

namespace backflow {

struct ParameterState;

/// The only mutable state: a name and a Value, which each step replaces. Copies refer to the same parameter.
class Parameter {
 public:
  explicit Parameter(const Value& value, std::string name = "") : Parameter(value, std::move(name), false) {}
  /// State that is saved but never trained, such as running statistics. No gradient reaches it, and grad() is zeros.
  static Parameter make_buffer(const Value& value, std::string name = "") { return {value, std::move(name), true}; }
  Parameter(const Parameter& other);
  Parameter& operator=(const Parameter& other) & = default;

  Value value() const { return trainable_value_ && !is_tracing() ? *trainable_value_ : read_value(); }
  operator Value() const { return value(); }
  /// dloss/dparameter, from the last backward pass or step. It throws if that did not reach this parameter.
  Value grad() const;
  /// Keeps the shape and the dtype; a C++ number is broadcast. Graphs that hold the previous value are unchanged.
  void assign(const Value& value) const;

  double item() const { return value().item(); }
  std::vector<double> to_vector() const { return value().to_vector(); }
  Value operator[](std::integral auto... indices) const { return value()[indices...]; }
  const std::string& name() const;
  const Shape& shape() const;
  Index size() const;
  Dtype dtype() const;
  bool is_buffer() const { return !trainable_value_; }
  /// Copies have the same id. `renamed` gives a copy with another name.
  Index id() const;
  Parameter renamed(std::string name) const;
  /// What the layer that owns this parameter records about it. Copies share it, and the engine does not read it.
  std::any& get_metadata() const;
  ParameterState& get_state() const { return *state_; }

 private:
  Parameter(const Value& value, std::string name, bool is_buffer);
  Value read_value() const;

  std::shared_ptr<ParameterState> state_;
  const Value* trainable_value_;  // It points into the state, or is null for a buffer.
  std::shared_ptr<const std::string> alias_;
  Watched watched_;
};

}  // namespace backflow
