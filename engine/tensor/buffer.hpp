#pragma once

#include <cstring>
#include <utility>

#include "../support/buffer_cache.hpp"

namespace backflow {

/// Elementwise kernels process whole blocks of vectors, so this many bytes follow the elements of each buffer.
constexpr Index buffer_padding = 512;

/// The padding is zeroed, since stale denormals there would slow the kernels down.
inline void* allocate_padded_buffer(Index bytes) {
  auto* const data = static_cast<std::byte*>(allocate_buffer(bytes + buffer_padding));
  std::memset(data + bytes, 0, buffer_padding);
  return data;
}

/// Aligned and padded memory for a kernel's temporary elements.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index bytes) : bytes_(bytes), data_(allocate_padded_buffer(bytes)) {}
  Buffer(Buffer&& other) noexcept : bytes_(other.bytes_), data_(std::exchange(other.data_, nullptr)) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(bytes_, other.bytes_);
    std::swap(data_, other.data_);
    return *this;
  }
  ~Buffer() {
    if (data_) release_buffer(data_, bytes_ + buffer_padding);
  }

  template <class T = std::byte>
  T* data() const {
    return static_cast<T*>(data_);
  }

 private:
  Index bytes_ = 0;
  void* data_ = nullptr;
};

}  // namespace backflow
