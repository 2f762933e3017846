#pragma once

#include "index.hpp"

namespace backflow {

/// A member for objects that a compiled function may read, and that can later be refitted or assigned to. When one
/// changes, compiled functions are traced again.
class Watched {
 public:
  Watched() = default;
  Watched(const Watched& /*other*/) noexcept {}
  Watched& operator=(const Watched& other) noexcept {
    if (this != &other) mark_as_changed();
    return *this;
  }
  ~Watched() = default;

  /// Call this for a read during tracing.
  void mark_as_traced() const { __atomic_store_n(&is_traced_, true, __ATOMIC_RELAXED); }
  void mark_as_changed() const noexcept {
    if (__atomic_load_n(&is_traced_, __ATOMIC_RELAXED)) __atomic_fetch_add(&change_count, 1, __ATOMIC_RELEASE);
  }
  /// The number of changes to traced objects in this process.
  static Index get_change_count() { return __atomic_load_n(&change_count, __ATOMIC_ACQUIRE); }

 private:
  static Index change_count;
  mutable bool is_traced_ = false;
};

}  // namespace backflow
