// Eager code requests the same sizes repeatedly, and malloc would cost more than the arithmetic on a small tensor. So
// each thread caches a bounded amount of the buffers that it has released.
#pragma once

#include "index.hpp"

namespace backflow {

constexpr Index buffer_alignment = 64;

/// Aligned buffers, in size classes an eighth apart. `release_buffer` needs the size that was allocated.
void* allocate_buffer(Index bytes);
void release_buffer(void* buffer, Index bytes);

/// Huge pages reduce the page faults and TLB misses of a large buffer.
void prefer_huge_pages(void* memory, Index bytes);

}  // namespace backflow
