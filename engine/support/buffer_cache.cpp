#include "buffer_cache.hpp"

#include <sys/mman.h>

#include <array>
#include <bit>
#include <cstdlib>
#include <memory>

#include "slab_allocator.hpp"
#include "thread_exit.hpp"
#include "throw_error.hpp"

namespace backflow {
namespace {

constexpr Index max_cached_bytes = Index{128} << 20;

Index get_capacity(int size_class) { return (Index{8} + size_class % 8) << (size_class / 8); }

int get_size_class(Index bytes) {
  const auto last_offset = static_cast<std::uint64_t>(std::max(bytes, 8 * buffer_alignment) - 1);
  const int shift = std::bit_width(last_offset) - 4;
  return shift * 8 + static_cast<int>(last_offset >> shift) - 7;
}

/// It is initialized once. After the thread's exit callback its capacity stays 0, so that buffers are freed
/// immediately.
struct BufferCache {
  void flush() {
    for (int size_class = 0; FreeList& buffers : free_lists) {
      while (void* buffer = buffers.pop()) {
        remaining_capacity += get_capacity(size_class);
        std::free(buffer);
      }
      ++size_class;
    }
  }

  Index remaining_capacity = 0;
  bool is_initialized = false;
  std::array<FreeList, 512> free_lists{};
};
constinit thread_local BufferCache buffer_cache;

[[gnu::noinline]] void* allocate_new_buffer(Index bytes) {
#ifdef __SANITIZE_ADDRESS__
  // AddressSanitizer must track each buffer's exact size and lifetime, so the cache stays empty.
  void* exact_buffer = nullptr;
  if (posix_memalign(&exact_buffer, buffer_alignment, bytes) != 0) throw_out_of_memory("tensor", bytes);
  return exact_buffer;
#endif
  if (!std::exchange(buffer_cache.is_initialized, true)) {
    buffer_cache.remaining_capacity = max_cached_bytes;
    run_at_thread_exit([] {
      buffer_cache.flush();
      buffer_cache.remaining_capacity = 0;
    });
  }
  // A miss in a nearly full cache means that the cached sizes are no longer in use.
  if (buffer_cache.remaining_capacity < max_cached_bytes / 4) buffer_cache.flush();
  void* buffer = std::aligned_alloc(buffer_alignment, get_capacity(get_size_class(bytes)));
  if (!buffer) throw_out_of_memory("tensor", bytes);
  prefer_huge_pages(buffer, bytes);
  return buffer;
}

}  // namespace

void* allocate_buffer(Index bytes) {
  const int size_class = get_size_class(bytes);
  void* const buffer = buffer_cache.free_lists[size_class].pop();
  if (!buffer) return allocate_new_buffer(bytes);
  buffer_cache.remaining_capacity += get_capacity(size_class);
  return buffer;
}

void release_buffer(void* buffer, Index bytes) {
  const int size_class = get_size_class(bytes);
  if (get_capacity(size_class) > buffer_cache.remaining_capacity) return std::free(buffer);
  buffer_cache.remaining_capacity -= get_capacity(size_class);
  buffer_cache.free_lists[size_class].push(buffer);
}

void prefer_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] Index bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t page_bytes = 2 << 20;
  auto space = static_cast<std::size_t>(bytes);
  if (std::align(page_bytes, page_bytes, memory, space))
    madvise(memory, space / page_bytes * page_bytes, MADV_HUGEPAGE);
#endif
}

}  // namespace backflow
