#pragma once

#include "../../engine/compiler/compile.hpp"

namespace backflow {

/// The changes that bring these parameters back to what they hold now. Values never change, so no numbers are copied.
inline std::vector<Change> snapshot(const std::vector<Parameter>& parameters) {
  std::vector<Change> changes;
  changes.reserve(parameters.size());
  for (const Parameter& p : parameters) changes.push_back({p, p});
  return changes;
}

/// Calls `f`, and restores the parameters if it throws.
auto restoring_on_error(const std::vector<Parameter>& parameters, auto f) {
  const std::vector<Change> before = snapshot(parameters);
  try {
    return f();
  } catch (...) {
    commit(before);
    throw;
  }
}

}  // namespace backflow
