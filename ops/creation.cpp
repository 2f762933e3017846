#include "creation.hpp"

#include <cmath>

#include "../engine/primitive/basic_ops.hpp"
#include "../engine/primitive/conversions.hpp"
#include "../engine/primitive/primitive.hpp"
#include "../engine/support/scratch_vector.hpp"
#include "../engine/support/throw_error.hpp"
#include "math.hpp"

namespace backflow {
namespace {

/// Its derivative is the cumulative sum in the reverse direction.
struct CumulativeSum final : Primitive {
  CumulativeSum(Index axis, bool is_reversed) : Primitive("cumsum"), axis(axis), is_reversed(is_reversed) {}

  void run_kernel(const View& y, Views x) const override {
    const auto [outer, length, inner] = AxisPartition(y.shape, axis, axis + 1);
    ScratchVector<double> sums(static_cast<int>(inner));
    dispatch_dtype(y.dtype, [&]<class T>(T) {
      for (Index i = 0; i < outer; ++i) {
        std::ranges::fill(sums, 0);
        for (Index step = 0; step < length; ++step) {
          const Index start = (i * length + (is_reversed ? length - 1 - step : step)) * inner;
          for (Index j = 0; j < inner; ++j) {
            sums[j] += x[0].elements<T>()[start + j];
            y.elements<T>()[start + j] = static_cast<T>(sums[j]);
          }
        }
      }
    });
  }

  InputGradients compute_vjp(const Value& y, const Value& g, InputMask /*required*/) const override {
    return {make_node(make_op<CumulativeSum>(axis, !is_reversed), {&g, 1}, y.shape(), y.dtype())};
  }
  std::vector<Index> get_attributes() const override { return {axis, is_reversed}; }
  TilingRule get_tiling_rule(const Node& /*y*/) const override {
    return axis > 0 ? TilingRule{TilingRule::parallel, 1} : TilingRule{};
  }

  Index axis;
  bool is_reversed;
};

Value generate_tensor(std::string_view op, const Shape& shape, Dtype dtype, auto compute_element) {
  Tensor tensor({count_elements(shape, op)}, dtype);
  tensor.allocate();
  for (Index i = 0; i < tensor.size(); ++i) tensor.set(i, compute_element(i));
  return detach(reshape(make_leaf(constant_op, std::move(tensor)), shape));
}

/// Masks may have either dtype, so `mask` is cast to the dtype of `other`.
Value cast_mask(const Value& mask, const Value& other) {
  return other->flags.is_weakly_typed ? mask != 0 : cast_if_needed(mask != 0, other.dtype());
}

}  // namespace

Value arange(Index count, Dtype dtype) {
  if (dtype == Dtype::f32 && count > 1 << 24)
    throw_error("arange", "count={} exceeds 2^24, the limit of consecutive integers in f32; use Dtype::f64", count);
  return generate_tensor("arange", {count}, dtype, [](Index i) { return static_cast<double>(i); });
}

Value linspace(double first, double last, Index count, Dtype dtype) {
  const auto step_count = static_cast<double>(std::max<Index>(count - 1, 1));
  return generate_tensor("linspace", {count}, dtype,
                         [&](Index i) { return std::lerp(first, last, static_cast<double>(i) / step_count); });
}

Value eye(Index size, Dtype dtype) {
  return generate_tensor("eye", {size, size}, dtype, [&](Index i) { return i % (size + 1) == 0 ? 1 : 0; });
}

Value cumsum(const Value& x, Index axis) {
  return make_node(make_op<CumulativeSum>(normalize_axis(x.shape(), axis, "cumsum"), false), {&x, 1}, x.shape(),
                   x.dtype());
}

Value operator&(const Value& a, const Value& b) { return (a != 0) + cast_mask(b, a) == 2; }
Value operator|(const Value& a, const Value& b) { return (a != 0) + cast_mask(b, a) > 0; }

double convert_exactly(long double integer) {
  const auto rounded = static_cast<double>(integer);
  if (rounded != integer) throw_error("array", "the integer {} is too large for f64 to represent exactly", integer);
  return rounded;
}

}  // namespace backflow
