// The allocator of nodes and other small objects. malloc would cost more than a scalar op.
#pragma once

#include <cstddef>
#include <utility>

#include "index.hpp"

namespace backflow {

/// A stack of free memory blocks, linked through their first bytes. It has no destructor, so that values can still be
/// freed after their thread's other variables.
struct FreeList {
  void* pop() {
    void* memory = top;
    if (memory) top = *static_cast<void**>(memory);
    return memory;
  }
  void push(void* memory) { *static_cast<void**>(memory) = std::exchange(top, memory); }

  void* top = nullptr;
};

/// Fixed-size slots, from a bounded cache for each thread. Any thread may release a slot.
class SlabAllocator {
 public:
  static constexpr std::size_t slot_bytes = 80;

  [[gnu::always_inline]] static void* allocate() {
    void* slot = cache.free_list.pop();
    if (!slot) return refill_and_allocate();
    ++cache.remaining_capacity;
    return slot;
  }
  [[gnu::always_inline]] static void release(void* slot) {
    if (cache.remaining_capacity <= 0) return flush_and_release(slot);
    --cache.remaining_capacity;
    cache.free_list.push(slot);
  }

 private:
  struct Cache {
    FreeList free_list;
    Index remaining_capacity;
    bool is_initialized;
  };

  static void initialize_cache();
  static void* refill_and_allocate();
  static void flush_and_release(void* slot);
  static void flush(Index max_slot_count);

  static constinit thread_local Cache cache;
};

/// For objects that are larger than a slot. Release them with ::operator delete.
void* allocate_large_object(std::size_t bytes);

}  // namespace backflow
