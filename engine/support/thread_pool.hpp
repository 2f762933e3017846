#pragma once

#include "index.hpp"
#include "threads.hpp"

namespace backflow {

/// The thread count whose overhead `work` amortizes. `work` counts simple operations on one element each.
int choose_thread_count(double work);

void dispatch_tasks(Index count, int thread_count, void (*call)(const void* task, Index i, int thread_index),
                    const void* task);

/// Calls `task(i, thread_index)` for each i below `count`. If tasks throw, it rethrows the exception of the lowest i.
template <class Task>
void parallel_for(Index count, int thread_count, const Task& task) {
  if (thread_count > 1 && count > 1) {
    const auto call = [](const void* erased, Index i, int thread_index) {
      (*static_cast<const Task*>(erased))(i, thread_index);
    };
    dispatch_tasks(count, thread_count, call, &task);
  } else {
    for (Index i = 0; i < count; ++i) task(i, 0);
  }
}

}  // namespace backflow
