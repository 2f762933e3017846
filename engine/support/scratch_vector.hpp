#pragma once

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <utility>

#include "buffer_cache.hpp"

namespace backflow {

/// A vector for temporary data, whose memory comes from the buffer cache. T must be trivially relocatable.
template <class T>
class ScratchVector {
 public:
  ScratchVector() = default;
  explicit ScratchVector(Index size) {
    reserve(size);
    end_ = std::uninitialized_value_construct_n(begin_, size);
  }
  ScratchVector(ScratchVector&& other) noexcept
      : begin_(std::exchange(other.begin_, nullptr)),
        end_(std::exchange(other.end_, nullptr)),
        capacity_end_(std::exchange(other.capacity_end_, nullptr)) {}
  ScratchVector& operator=(ScratchVector other) noexcept {
    std::swap(begin_, other.begin_);
    std::swap(end_, other.end_);
    std::swap(capacity_end_, other.capacity_end_);
    return *this;
  }
  ~ScratchVector() {
    std::destroy(begin_, end_);
    release_items(begin_, capacity_end_);
  }

  [[gnu::always_inline]] void reserve(Index capacity) {
    if (capacity <= capacity_end_ - begin_) return;
    T* const items = relocate_items(begin_, end_, capacity_end_, capacity);
    end_ = items + (end_ - begin_);
    begin_ = items;
    capacity_end_ = items + capacity;
  }
  /// Appends `count` uninitialized items, and returns the first.
  T* append_uninitialized(Index count) {
    if (capacity_end_ - end_ < count) [[unlikely]] {
      reserve(std::max(4 * (size() + count), Index{16}));
    }
    return std::exchange(end_, end_ + count);
  }
  [[gnu::always_inline]] void push_back(T item) {
    if (end_ == capacity_end_) [[unlikely]] {
      reserve(std::max(4 * Index{size()}, Index{16}));
    }
    std::construct_at(end_++, std::move(item));
  }
  T pop_back() { return std::move(*--end_); }

  int size() const { return static_cast<int>(end_ - begin_); }
  bool empty() const { return end_ == begin_; }
  T& operator[](Index i) { return begin_[i]; }
  const T& operator[](Index i) const { return begin_[i]; }
  T* begin() const { return begin_; }
  T* end() const { return end_; }

 private:
  static constexpr Index item_bytes = sizeof(T);

  static void release_items(T* begin, T* capacity_end) {
    if (begin) release_buffer(begin, (capacity_end - begin) * item_bytes);
  }

  /// It is static, so that the members of a local vector can stay in registers.
  [[gnu::noinline, gnu::cold]] static T* relocate_items(T* begin, T* end, T* capacity_end, Index capacity) {
    void* const buffer = allocate_buffer(capacity * item_bytes);
    if (begin) std::memcpy(buffer, static_cast<void*>(begin), (end - begin) * item_bytes);
    release_items(begin, capacity_end);
    return static_cast<T*>(buffer);
  }

  T *begin_ = nullptr, *end_ = nullptr, *capacity_end_ = nullptr;
};

}  // namespace backflow
