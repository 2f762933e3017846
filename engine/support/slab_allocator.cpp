// Slots that no thread caches return to their slab. A slab with no live slot is freed, and one with some is reused
// before a new one is allocated, so a long-lived node does not pin the memory around it.
#include "slab_allocator.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <bit>
#include <mutex>

#include "thread_exit.hpp"
#include "throw_error.hpp"

namespace backflow {
namespace {

#ifdef __SANITIZE_ADDRESS__  // AddressSanitizer must see each allocation, so the cache stays empty.
constexpr bool uses_slabs = false;
#else
constexpr bool uses_slabs = true;
#endif

constexpr std::size_t slab_bytes = 64 << 10;
constexpr Index slots_per_slab = slab_bytes / SlabAllocator::slot_bytes - 1;  // The first slot holds the header.
constexpr Index max_cached_slots = Index{1} << 19, flush_slot_count = 1024;

/// The header of a slab. The slabs with a free slot form a circular list.
struct Slab {
  void link_after(Slab& other) {
    previous = &other;
    next = std::exchange(other.next, this);
    next->previous = this;
  }
  void unlink() const {
    previous->next = next;
    next->previous = previous;
  }

  FreeList free_slots{};
  Index free_count = 0;
  Slab *previous = this, *next = this;
};

constinit Slab partial_slabs;
constinit std::mutex slab_mutex;

/// A forked child must not inherit the lock from another thread.
[[gnu::constructor]] void register_slab_fork_handlers() {
  const auto unlock = [] { slab_mutex.unlock(); };
  pthread_atfork([] { slab_mutex.lock(); }, unlock, unlock);
}

/// Its slots are listed in ascending order, which helps the prefetcher.
Slab& allocate_slab() {
  auto* const memory = static_cast<std::byte*>(::operator new(slab_bytes, std::align_val_t{slab_bytes}, std::nothrow));
  if (!memory) throw_out_of_memory("graph", slab_bytes);
  Slab& slab = *new (memory) Slab{.free_count = slots_per_slab};
  for (Index i = slots_per_slab; i > 0; --i) slab.free_slots.push(memory + i * SlabAllocator::slot_bytes);
  return slab;
}

/// The caller holds slab_mutex.
void return_to_slab(void* slot) {
  auto* const slab =
      reinterpret_cast<Slab*>(static_cast<std::byte*>(slot) - std::bit_cast<std::uintptr_t>(slot) % slab_bytes);
  slab->free_slots.push(slot);
  if (++slab->free_count == 1) slab->link_after(partial_slabs);
  if (slab->free_count < slots_per_slab) return;
  slab->unlink();
  madvise(slab, slab_bytes, MADV_DONTNEED);  // malloc would retain the pages.
  ::operator delete(slab, std::align_val_t{slab_bytes});
}

}  // namespace

constinit thread_local SlabAllocator::Cache SlabAllocator::cache{};

/// After the thread's exit callback the capacity stays 0, so that each released slot returns to its slab.
void SlabAllocator::initialize_cache() {
  if (std::exchange(cache.is_initialized, true)) return;
  cache.remaining_capacity = max_cached_slots;
  run_at_thread_exit([] {
    cache.remaining_capacity -= max_cached_slots;
    flush(max_cached_slots + slots_per_slab);
  });
}

void* SlabAllocator::refill_and_allocate() {
  if (!uses_slabs) return allocate_large_object(slot_bytes);
  initialize_cache();
  std::unique_lock lock(slab_mutex);
  Slab* slab = partial_slabs.next;
  if (slab == &partial_slabs) {
    lock.unlock();
    slab = &allocate_slab();
  }
  slab->unlink();
  cache.free_list = std::exchange(slab->free_slots, {});
  cache.remaining_capacity -= std::exchange(slab->free_count, 0) - 1;
  return cache.free_list.pop();
}

void SlabAllocator::flush_and_release(void* slot) {
  if (!uses_slabs) return ::operator delete(slot);
  initialize_cache();
  --cache.remaining_capacity;
  cache.free_list.push(slot);
  if (cache.remaining_capacity < 0) flush(flush_slot_count);
}

void SlabAllocator::flush(Index max_slot_count) {
  const std::scoped_lock lock(slab_mutex);
  for (; max_slot_count > 0 && cache.free_list.top; --max_slot_count, ++cache.remaining_capacity) {
    return_to_slab(cache.free_list.pop());
  }
}

void* allocate_large_object(std::size_t bytes) {
  void* const memory = ::operator new(bytes, std::nothrow);
  if (!memory) throw_out_of_memory("graph", static_cast<Index>(bytes));
  return memory;
}

}  // namespace backflow
