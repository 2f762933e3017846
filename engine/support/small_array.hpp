#pragma once

#include <memory>
#include <span>

#include "slab_allocator.hpp"

namespace backflow {

/// An array of fixed length that stores up to two items inline. Its owner ends the lifetimes of the items.
template <class T>
class SmallArray {
 public:
  SmallArray() : size_(0) {}
  explicit SmallArray(T&& item) : size_(1) { std::construct_at(inline_items_, std::move(item)); }
  SmallArray(T&& first, T&& second) : size_(2) {
    std::construct_at(inline_items_, std::move(first));
    std::construct_at(inline_items_ + 1, std::move(second));
  }
  explicit SmallArray(std::span<const T> items) : size_(static_cast<unsigned>(items.size())) {
    if (size_ > 2) heap_items_ = static_cast<T*>(allocate_large_object(size_ * sizeof(T)));
    std::uninitialized_copy_n(items.data(), size_, data());
  }
  SmallArray(const SmallArray&) = delete;
  SmallArray& operator=(const SmallArray&) = delete;
  ~SmallArray() {
    if (size_ > 2) ::operator delete(heap_items_);
  }

  int size() const { return static_cast<int>(size_); }
  bool empty() const { return size_ == 0; }
  const T* begin() const { return size_ > 2 ? heap_items_ : inline_items_; }
  const T* end() const { return begin() + size_; }
  const T& operator[](int i) const { return begin()[i]; }
  /// Item i of an array that is known to have at most two.
  const T& get_inline(int i) const { return inline_items_[i]; }
  operator std::span<const T>() const { return {begin(), size_}; }

 private:
  T* data() { return size_ > 2 ? heap_items_ : inline_items_; }

  union {
    T inline_items_[2];
    T* heap_items_;
  };
  unsigned size_;
};

}  // namespace backflow
