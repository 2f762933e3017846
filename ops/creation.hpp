// Constructing values from ranges and from other libraries' types; cumulative sums; logic on masks.
#pragma once

#include <array>

#include "../engine/primitive/basic_ops.hpp"

namespace backflow {

/// 0, 1, ... up to but not including `count`.
Value arange(Index count, Dtype dtype = Dtype::f64);
/// `count` evenly spaced values; the endpoints are exactly `first` and `last`.
Value linspace(double first, double last, Index count, Dtype dtype = Dtype::f64);
/// The identity matrix.
Value eye(Index size, Dtype dtype = Dtype::f64);
/// Cumulative sums along an axis.
Value cumsum(const Value& x, Index axis = 0);

/// 1 where both are not 0, or where either is not; else 0.
Value operator&(const Value& a, const Value& b);
Value operator|(const Value& a, const Value& b);

/// The integer as a double. It throws if that would round it.
double convert_exactly(long double integer);

/// A vector or a tensor of f64, from a range of integers such as labels or indices.
template <class Integers, std::integral = std::remove_cvref_t<decltype(*std::begin(std::declval<Integers&>()))>>
Value array(const Integers& integers, const Shape& shape = {-1})
  requires(!requires { integers.eval(); })
{
  std::vector<double> elements;
  for (const auto integer : integers) elements.push_back(convert_exactly(integer));
  return reshape(array(elements), shape);
}

/// The elements of a std::mdspan, in any layout. Floats give f32, and all other types f64.
template <class Span, class = Span::mapping_type>
Value array(const Span& span) {
  Shape shape;
  for (std::size_t axis = 0; axis != Span::rank(); ++axis) shape.push_back(static_cast<Index>(span.extent(axis)));
  std::vector<std::conditional_t<std::is_same_v<typename Span::value_type, float>, float, double>> elements(
      span.size());
  std::array<typename Span::index_type, Span::rank()> indices{};
  for (auto& element : elements) {
    element = span[indices];
    for (std::size_t axis = indices.size(); axis > 0; --axis) {  // Increment in row-major order.
      if (++indices[axis - 1] < span.extent(axis - 1)) break;
      indices[axis - 1] = 0;
    }
  }
  return array(elements, shape);
}

/// The elements of an Eigen matrix, array or expression, in either storage order. Its vector types give a vector.
template <class Matrix, bool is_vector = Matrix::IsVectorAtCompileTime != 0>
Value array(const Matrix& expression) {
  const auto& matrix = expression.eval();
  std::vector<std::conditional_t<std::is_same_v<typename Matrix::Scalar, float>, float, double>> elements;
  for (Index i = 0; i < matrix.rows(); ++i) {
    for (Index j = 0; j < matrix.cols(); ++j) elements.push_back(matrix(i, j));
  }
  return array(elements, is_vector ? Shape{matrix.size()} : Shape{matrix.rows(), matrix.cols()});
}

}  // namespace backflow
