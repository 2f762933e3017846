#pragma once

#include <type_traits>
#include <utility>

namespace backflow {

/// Assigns `value` to `variable`, and restores the previous value at the end of the scope.
template <class T>
class ScopedOverride {
 public:
  ScopedOverride(T& variable, std::type_identity_t<T> value)
      : variable_(variable), previous_(std::exchange(variable, value)) {}
  ScopedOverride(const ScopedOverride&) = delete;
  ScopedOverride& operator=(const ScopedOverride&) = delete;
  ~ScopedOverride() { variable_ = previous_; }

 private:
  T& variable_;
  T previous_;
};

}  // namespace backflow
