#include "sanitizer.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>

#include <map>
#include <mutex>

namespace backflow {

struct Padding {
  void* start;
  Index bytes;
  int access_count = 0;  // Several threads may read one tensor.
};

namespace {

std::mutex padding_mutex;

/// The keys are the starts of the blocks, in descending order. It is never destroyed, since global values outlive it.
std::map<void*, Padding, std::greater<>>& get_paddings() {
  static auto* const paddings = new std::map<void*, Padding, std::greater<>>;
  return *paddings;
}

}  // namespace

void poison_padding(void* block, Index bytes, Index padding_bytes) {
  const std::scoped_lock lock(padding_mutex);
  void* const start = static_cast<std::byte*>(block) + bytes;
  get_paddings()[block] = {start, padding_bytes};
  ASAN_POISON_MEMORY_REGION(start, padding_bytes);
}

void unregister_padding(void* block) {
  const std::scoped_lock lock(padding_mutex);
  get_paddings().erase(block);
}

PaddingAccess::PaddingAccess(std::span<void* const> addresses) {
  const std::scoped_lock lock(padding_mutex);
  for (void* const address : addresses) {
    const auto found = get_paddings().lower_bound(address);
    if (found == get_paddings().end() || address > found->second.start) continue;
    Padding* const padding = paddings_.emplace_back(&found->second);
    if (padding->access_count++ == 0) ASAN_UNPOISON_MEMORY_REGION(padding->start, padding->bytes);
  }
}

PaddingAccess::~PaddingAccess() {
  const std::scoped_lock lock(padding_mutex);
  for (Padding* const padding : paddings_) {
    if (--padding->access_count == 0) ASAN_POISON_MEMORY_REGION(padding->start, padding->bytes);
  }
}

}  // namespace backflow
#endif
