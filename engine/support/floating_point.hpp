#pragma once

#include <cfenv>

namespace backflow {

/// Within its scope, arithmetic rounds to nearest and no floating-point exception traps. It then restores the caller's
/// mode and flags. Kernels need this: they round to integers by adding a large one, and they compute on padding and on
/// both branches of a selection, which raises exceptions that the user's data does not.
class FloatingPointGuard {
 public:
  FloatingPointGuard(const FloatingPointGuard&) = delete;
  FloatingPointGuard& operator=(const FloatingPointGuard&) = delete;

#ifdef __x86_64__  // <cfenv> would also save the x87 state, which takes longer than a small op.
  FloatingPointGuard() {
    constexpr unsigned exception_masks = 0x1F80, rounding_mode = 0x6000;
    if (const unsigned state = (saved_state_ | exception_masks) & ~rounding_mode; state != saved_state_) [[unlikely]] {
      __builtin_ia32_ldmxcsr(state);
    }
    // The compiler may not move loads and stores, or their arithmetic, out of the scope.
    asm volatile("" ::: "memory");
  }
  ~FloatingPointGuard() {
    asm volatile("" ::: "memory");
    if (__builtin_ia32_stmxcsr() != saved_state_) __builtin_ia32_ldmxcsr(saved_state_);
  }

 private:
  unsigned saved_state_ = __builtin_ia32_stmxcsr();
#else
  FloatingPointGuard() {
    std::feholdexcept(&saved_state_);
    std::fesetround(FE_TONEAREST);
  }
  ~FloatingPointGuard() { std::fesetenv(&saved_state_); }

 private:
  std::fenv_t saved_state_;
#endif
};

}  // namespace backflow
