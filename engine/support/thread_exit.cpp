#include "thread_exit.hpp"

#include <pthread.h>

#include <array>
#include <atomic>

namespace backflow {
namespace {

/// The callers are buffer_cache.cpp, slab_allocator.cpp and parameter_state.cpp (the backward pass counter).
constinit thread_local std::array<void (*)(), 3> exit_callbacks{};
constinit thread_local std::size_t exit_callback_count = 0;

pthread_key_t exit_key;
std::atomic<bool> has_exit_key = false;

void run_exit_callbacks(void* /*key_value*/) {
  while (exit_callback_count > 0) exit_callbacks[--exit_callback_count]();
}

/// After dlclose, no thread may call run_exit_callbacks, whose code is unmapped.
[[gnu::destructor]] void delete_exit_key() {
  if (!has_exit_key.exchange(false)) return;
  pthread_key_delete(exit_key);
  run_exit_callbacks(nullptr);
}

}  // namespace

void run_at_thread_exit(void (*callback)()) {
  [[maybe_unused]] static const bool is_initialized = has_exit_key =
      pthread_key_create(&exit_key, run_exit_callbacks) == 0;
  exit_callbacks.at(exit_callback_count++) = callback;
  if (has_exit_key) pthread_setspecific(exit_key, &exit_key);
}

}  // namespace backflow
