#include "tensor.hpp"

#include <algorithm>
#include <cmath>

#include "../support/sanitizer.hpp"
#include "../support/singleton.hpp"
#include "../support/throw_error.hpp"
#include "view.hpp"

namespace backflow {
namespace {

template <Dtype type>
struct ScalarStorage : Storage {
  constexpr ScalarStorage() : Storage(type, {}, 1) {}
};

}  // namespace

constinit Storage& f64_scalar_storage = singleton<ScalarStorage<Dtype::f64>>;

Storage::~Storage() {
  if (!data || owner.get()) return;
  unregister_padding(data);
  release_buffer(data, size * get_element_size(dtype) + buffer_padding);
}

Tensor::Tensor(const Shape& shape, Dtype dtype) try {
  if (!shape.empty()) {
    storage_ = IntrusivePtr<Storage>::make(dtype, shape, count_elements(shape, "tensor"));
  } else {
    storage_ = dtype == Dtype::f64 ? f64_scalar_storage : singleton<ScalarStorage<Dtype::f32>>;
  }
} catch (const std::bad_alloc&) {
  throw_out_of_memory("tensor");
}

void Tensor::allocate() {
  if (size() == 1) return;
  storage_->data = allocate_padded_buffer(bytes());
  poison_padding(storage_->data, bytes(), buffer_padding);
}

void Tensor::share(const Tensor& source, Index offset) {
  std::byte* const start = static_cast<std::byte*>(source.data()) + offset * get_element_size(dtype());
  if (size() == 1) {
    dispatch_dtype(dtype(), [&]<class T>(T) { std::memcpy(&scalar_, start, sizeof(T)); });
    return;
  }
  storage_->owner = source.storage_->owner.get() ? source.storage_->owner : source.storage_;
  storage_->data = start;
}

Tensor Tensor::to_compact() const {
  if (!storage_->owner.get() || 2 * size() >= storage_->owner->size) return *this;
  Tensor copy(shape(), dtype());
  copy.allocate();
  std::memcpy(copy.data(), data(), bytes());
  return copy;
}

double Tensor::at(Index i) const { return get_view(*this).at(i); }

void Tensor::set(Index i, double element) {
  dispatch_dtype(dtype(), [&]<class T>(T) { static_cast<T*>(data())[i] = static_cast<T>(element); });
}

Index find_non_finite_index(const View& view) {
  return dispatch_dtype(view.dtype, [&]<class T>(T) {
    const std::span elements(view.elements<T>(), view.size);
    const auto position = std::ranges::find_if_not(elements, [](T element) { return std::isfinite(element); });
    return position == elements.end() ? Index{-1} : position - elements.begin();
  });
}

}  // namespace backflow
