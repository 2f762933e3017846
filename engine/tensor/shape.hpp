// Element types and shapes. Tensors are dense and row-major; a scalar has the shape [].
#pragma once

#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "../support/index.hpp"

namespace backflow {

using Shape = std::vector<Index>;
enum class Dtype : std::uint8_t { f64, f32 };

template <class T>
concept Number = std::is_arithmetic_v<T>;

constexpr Index get_element_size(Dtype dtype) { return dtype == Dtype::f64 ? 8 : 4; }
constexpr std::string_view get_dtype_name(Dtype dtype) { return dtype == Dtype::f64 ? "f64" : "f32"; }
/// The machine epsilon: the spacing of the dtype's values just above 1.
constexpr double get_epsilon(Dtype dtype) { return dtype == Dtype::f64 ? 0x1p-52 : 0x1p-23; }

/// Calls `f` with a double or a float, whose type is the element type.
template <class F>
decltype(auto) dispatch_dtype(Dtype dtype, F&& f) {
  return dtype == Dtype::f64 ? f(double{}) : f(float{});
}

/// The number of elements. Throws on a negative size, or on a product above 2^48.
Index count_elements(const Shape& shape, std::string_view op);

/// `axis` as a non-negative index; -1 is the last axis.
Index normalize_axis(const Shape& shape, Index axis, std::string_view op);

/// The axes to reduce: one, as in `1` or `-1`; several, as in `{0, 2}`; or by default all.
class Axes {
 public:
  Axes() = default;
  Axes(std::integral auto axis) : axes_{static_cast<Index>(axis)} {}
  Axes(std::initializer_list<Index> axes) : axes_(axes) {}
  Axes(std::vector<Index> axes) : axes_(std::move(axes)) {}

  /// The axes of `shape`, as non-negative indices in ascending order.
  std::vector<Index> normalize(const Shape& shape, std::string_view op) const;

 private:
  std::vector<Index> axes_;
};

}  // namespace backflow
