#include <algorithm>

#include "../operation.hpp"
#include "../support/throw_error.hpp"
#include "basic_ops.hpp"

namespace backflow {
namespace {

template <class T>
Value copy_elements(std::span<const T> data, const Shape& shape, Dtype dtype) {
  const Index size = count_elements(shape, "array");
  if (size != std::ssize(data))
    throw_error("array", "got {} elements, but the shape {} requires {}", data.size(), shape, size);
  Tensor elements(shape, dtype);
  elements.allocate();
  std::ranges::copy(data, static_cast<T*>(elements.data()));
  return make_leaf(constant_op, std::move(elements));
}

}  // namespace

Value array(std::initializer_list<double> data) { return array(std::span(data)); }
Value array(std::initializer_list<double> data, const Shape& shape) { return array(std::span(data), shape); }
Value array(std::span<const double> data) { return array(data, {std::ssize(data)}); }
Value array(std::span<const double> data, const Shape& shape) { return copy_elements(data, shape, Dtype::f64); }
Value array(std::span<const float> data) { return array(data, {std::ssize(data)}); }
Value array(std::span<const float> data, const Shape& shape) { return copy_elements(data, shape, Dtype::f32); }

}  // namespace backflow
