#pragma once

#include "../support/ref_counted.hpp"
#include "shape.hpp"

namespace backflow {

/// The state that the copies of a Tensor share.
struct Storage : RefCounted {
  constexpr Storage(Dtype dtype, Shape shape, Index size) : dtype(dtype), shape(std::move(shape)), size(size) {}
  ~Storage();

  Dtype dtype;
  Shape shape;
  Index size;
  void* data = nullptr;
  IntrusivePtr<Storage> owner;  // It is set if `data` points into another tensor's buffer.
};

/// All scalars of a dtype share one static Storage, so that constructing one allocates nothing.
extern Storage& f64_scalar_storage;

/// A shape, a dtype and, once allocated, the elements. Copies share the elements; a single one is stored inline.
class Tensor {
 public:
  explicit Tensor(double scalar) : storage_(IntrusivePtr<Storage>::adopt(&f64_scalar_storage)), scalar_(scalar) {}
  Tensor(const Shape& shape, Dtype dtype);

  void allocate();
  /// Aliases the elements of `source`, from `offset` on.
  void share(const Tensor& source, Index offset);
  /// This tensor; or a copy, if it aliases less than half of a buffer, so that the rest can be freed.
  Tensor to_compact() const;

  const Shape& shape() const { return storage_->shape; }
  Index size() const { return storage_->size; }
  Dtype dtype() const { return storage_->dtype; }
  Index bytes() const { return size() * get_element_size(dtype()); }
  void* data() const { return size() == 1 ? const_cast<double*>(&scalar_) : storage_->data; }
  /// Element i. A single element is broadcast.
  double at(Index i) const;
  void set(Index i, double element);

  bool is_f64_scalar() const { return storage_.get() == &f64_scalar_storage; }
  /// The inline element. Its bytes are a double's only if the dtype is f64.
  const double& get_scalar() const { return scalar_; }
  double& get_scalar() { return scalar_; }
  /// Whether the two have the same shape and dtype.
  bool has_same_type(const Tensor& other) const {
    return storage_ == other.storage_ || (dtype() == other.dtype() && shape() == other.shape());
  }
  /// Whether no other tensor shares these elements.
  bool is_unique() const { return is_f64_scalar() || size() == 1 || (storage_->is_unique() && !storage_->owner.get()); }

 private:
  IntrusivePtr<Storage> storage_;
  double scalar_ = 0;
};

}  // namespace backflow
