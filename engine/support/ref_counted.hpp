// Intrusive reference counting for nodes, ops and tensors. The count is in the object, so a handle is one pointer.
#pragma once

#include <ext/atomicity.h>

#include <type_traits>
#include <utility>

#include "slab_allocator.hpp"

namespace backflow {

/// A count of 0 marks a static object, which is never deleted.
class RefCounted {
 public:
  RefCounted() = default;
  constexpr explicit RefCounted(int initial_count) : reference_count_(initial_count) {}

  bool is_unique() const { return __atomic_load_n(&reference_count_, __ATOMIC_ACQUIRE) == 1; }

  bool is_static() const { return __atomic_load_n(&reference_count_, __ATOMIC_RELAXED) == 0; }

  /// These two are not for a static object.
  [[gnu::always_inline]] void retain() const { fetch_add(1); }
  /// Returns true if that was the last reference. A sole owner has no race, and needs no atomic instruction.
  bool release() const { return is_unique() || fetch_add(-1) == 1; }

  static void* operator new(std::size_t size) {
    return size <= SlabAllocator::slot_bytes ? SlabAllocator::allocate() : allocate_large_object(size);
  }
  static void operator delete(void* memory, std::size_t size) {
    if (size > SlabAllocator::slot_bytes) return ::operator delete(memory);
    SlabAllocator::release(memory);
  }

 private:
  template <class T>
  friend class IntrusivePtr;

  /// It is atomic only once the process has a second thread, as in std::shared_ptr.
  [[gnu::always_inline]] int fetch_add(int change) const {
    return __gnu_cxx::__exchange_and_add_dispatch(&reference_count_, change);
  }

  mutable int reference_count_ = 0;
};

template <class T>
class IntrusivePtr {
 public:
  constexpr IntrusivePtr() = default;
  IntrusivePtr(T& object) : IntrusivePtr(&object) {}
  explicit IntrusivePtr(T* object) : object_(object) {
    if (object_ && !object_->is_static()) object_->retain();
  }
  IntrusivePtr(const IntrusivePtr& other) : IntrusivePtr(other.object_) {}
  IntrusivePtr(IntrusivePtr&& other) noexcept : object_(other.detach()) {}
  IntrusivePtr& operator=(IntrusivePtr other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  constexpr ~IntrusivePtr() {
    if (object_ && !object_->is_static() && object_->release()) [[unlikely]] {
      destroy(object_);
    }
  }

  /// Constructs a Derived on the heap.
  template <class Derived = std::remove_const_t<T>, class... Arguments>
  static IntrusivePtr make(Arguments&&... arguments) {
    T* const object = new Derived(std::forward<Arguments>(arguments)...);
    object->reference_count_ = 1;
    return adopt(object);
  }
  /// `adopt` takes over a reference, or points to a static object. `detach` passes the reference to the caller.
  static IntrusivePtr adopt(T* object) {
    IntrusivePtr pointer;
    pointer.object_ = object;
    return pointer;
  }
  T* detach() { return std::exchange(object_, nullptr); }

  bool operator==(const IntrusivePtr&) const = default;
  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }

 private:
  [[gnu::noinline]] static void destroy(T* object) { delete object; }

  T* object_ = nullptr;
};

}  // namespace backflow
