// Under AddressSanitizer, the padding after a tensor's elements is poisoned, so that an index just past the end is
// reported. Elementwise loops, which work in whole blocks, expose it while they run. In other builds this is empty.
#pragma once

#include <span>
#include <vector>

#include "index.hpp"

namespace backflow {

#ifdef __SANITIZE_ADDRESS__
/// The padding is the `padding_bytes` that follow the first `bytes` of `block`.
void poison_padding(void* block, Index bytes, Index padding_bytes);
void unregister_padding(void* block);

/// Within its scope, the padding of the tensors that `addresses` point into is accessible.
class PaddingAccess {
 public:
  explicit PaddingAccess(std::span<void* const> addresses);
  PaddingAccess(const PaddingAccess&) = delete;
  PaddingAccess& operator=(const PaddingAccess&) = delete;
  ~PaddingAccess();

 private:
  std::vector<struct Padding*> paddings_;
};
#else
inline void poison_padding(void* /*block*/, Index /*bytes*/, Index /*padding_bytes*/) {}
inline void unregister_padding(void* /*block*/) {}
struct PaddingAccess {
  explicit PaddingAccess(std::span<void* const> /*addresses*/) {}
};
#endif

}  // namespace backflow
