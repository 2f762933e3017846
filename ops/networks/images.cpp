// Convolution and pooling. A convolution is a matrix product with the image's patches ("im2col").
#include <algorithm>

#include "../../engine/kernels/windows.hpp"
#include "../../engine/primitive/basic_ops.hpp"
#include "../../engine/primitive/primitive.hpp"
#include "../../engine/support/throw_error.hpp"
#include "../reductions.hpp"
#include "../shapes.hpp"
#include "networks.hpp"

namespace backflow {
namespace {

/// Images to patches, or with `folds` the reverse. Each is the derivative of the other.
struct Patches final : Primitive {
  Patches(const Windows& windows, bool folds) : Primitive(folds ? "fold" : "unfold"), windows(windows), folds(folds) {}
  void run_kernel(const View& y, Views x) const override { (folds ? fold : unfold)(windows, x[0], y); }
  InputGradients compute_vjp(const Value& y, const Value& g, InputMask /*required*/) const override {
    return {make_node(make_op<Patches>(windows, !folds), {&g, 1}, y->input(0).shape(), y.dtype())};
  }
  std::vector<Index> get_attributes() const override {
    return {windows.height,  windows.width, windows.kernel_height, windows.kernel_width, windows.stride,
            windows.padding, folds};
  }
  TilingRule get_tiling_rule(const Node& /*y*/) const override { return {TilingRule::parallel, 1}; }

  Windows windows;
  bool folds;
};

/// Its inputs are the values and the keys. It gathers the values at each window's maximum key; `is_unpool` scatters.
/// Each is the derivative of the other, and the keys get no gradient.
struct MaxPool final : Primitive {
  MaxPool(Index size, Index inner, bool is_unpool)
      : Primitive(is_unpool ? "unpool" : "max_pool"), size(size), inner(inner), is_unpool(is_unpool) {}
  void run_kernel(const View& y, Views x) const override {
    (is_unpool ? scatter_to_maxima : gather_at_maxima)(size, inner, x[1], x[0], y);
  }
  InputGradients compute_vjp(const Value& y, const Value& g, InputMask /*required*/) const override {
    return {make_node(make_op<MaxPool>(size, inner, !is_unpool), std::array{g, y.inputs()[1]}, y->input(0).shape(),
                      y.dtype())};
  }
  std::vector<Index> get_attributes() const override { return {size, inner, is_unpool}; }
  TilingRule get_tiling_rule(const Node& y) const override {
    return y.shape().size() > 2 ? TilingRule{TilingRule::parallel, 0b11} : TilingRule{};
  }

  Index size, inner;
  bool is_unpool;
};

/// x without the rows and columns that do not fill a complete window.
Value crop_to_windows(std::string_view op, Value x, Index size) {
  const Shape shape = x.shape();
  if (shape.size() < 2 || size < 1 || size > std::min(shape.end()[-2], shape.back())) {
    throw_error(op, "a window of {} does not fit the last two axes of the shape {}", Shape{size, size}, shape);
  }
  for (const Index axis : {-2, -1}) {
    if (const Index length = shape.end()[axis]; length % size != 0) x = slice(x, 0, length - length % size, axis);
  }
  return x;
}

Value max_pool_along_axis(const Value& x, Index axis, Index size) {
  Shape shape = x.shape();
  shape.end()[axis] /= size;
  return make_node(make_op<MaxPool>(size, axis == -1 ? 1 : shape.back(), false), std::array{x, stop_gradient(x)}, shape,
                   x.dtype());
}

}  // namespace

Value conv2d(const Value& x, const Value& weight, const ConvOptions& options) {
  const Shape& input_shape = x.shape();
  const Shape& kernel_shape = weight.shape();
  if (input_shape.size() != 4 || kernel_shape.size() != 4 || input_shape[1] != kernel_shape[1]) {
    throw_error("conv2d", "got the shapes {} and {}, but takes [n, in, h, w] and [out, in, kh, kw]", input_shape,
                kernel_shape);
  }
  constexpr Index max_padding = Index{1} << 24;
  if (options.stride < 1 || options.padding < 0 || options.padding > max_padding) {
    throw_error("conv2d", "got stride={} and padding={}, but needs stride >= 1 and padding from 0 to {}",
                options.stride, options.padding, max_padding);
  }
  if (std::ranges::contains(kernel_shape, 0) || input_shape[2] * input_shape[3] == 0 ||
      std::min(input_shape[2] - kernel_shape[2], input_shape[3] - kernel_shape[3]) + 2 * options.padding < 0) {
    throw_error("conv2d", "the window of the weight {} does not fit the images {} with the padding {}", kernel_shape,
                input_shape, options.padding);
  }
  const Shape padded{input_shape[2] + 2 * options.padding, input_shape[3] + 2 * options.padding};
  count_elements(padded, "conv2d");  // It throws if the kernels' offsets would overflow.
  const Index stride = std::min(options.stride, std::ranges::max(padded));  // Any larger one gives the same result.
  const Windows windows{input_shape[2], input_shape[3], kernel_shape[2], kernel_shape[3], stride, options.padding};
  const Index depth = kernel_shape[1] * kernel_shape[2] * kernel_shape[3];
  const Value patches = make_node(make_op<Patches>(windows, false), {&x, 1},
                                  {input_shape[0], depth, windows.rows() * windows.columns()}, x.dtype());
  return reshape(matmul(reshape(weight, {kernel_shape[0], depth}), patches),
                 {input_shape[0], kernel_shape[0], windows.rows(), windows.columns()});
}

/// Pooling along the rows first selects the first of tied elements.
Value max_pool(const Value& x, Index size) {
  return max_pool_along_axis(max_pool_along_axis(crop_to_windows("max_pool", x, size), -1, size), -2, size);
}

Value average_pool(const Value& x, Index size) {
  const Value cropped = crop_to_windows("average_pool", x, size);
  Shape window_shape(cropped.shape().begin(), cropped.shape().end() - 2);
  window_shape.insert(window_shape.end(),
                      {cropped.shape().end()[-2] / size, size, cropped.shape().back() / size, size});
  return mean(mean(reshape(cropped, window_shape), -3), -1);
}

}  // namespace backflow
