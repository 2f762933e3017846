#pragma once

#include <set>

#include "../engine/tensor/shape.hpp"

namespace backflow {

/// Within its scope, each BatchNorm that this thread calls records in it which of its two forms was called.
struct BatchNormUsage {
  BatchNormUsage() : outer(std::exchange(current, this)) {}
  BatchNormUsage(const BatchNormUsage&) = delete;
  BatchNormUsage& operator=(const BatchNormUsage&) = delete;
  ~BatchNormUsage() { current = outer; }

  static inline constinit thread_local BatchNormUsage* current = nullptr;
  BatchNormUsage* outer;
  std::set<Index> inference_ids, training_ids;  // These are the ids of the layers' weights and biases.
};

}  // namespace backflow
