// matmul. Unlike an elementwise op, it multiplies a zero gradient by a NaN operand: mask its input instead.
#include <numeric>

#include "../engine/kernels/gemm.hpp"
#include "../engine/primitive/basic_ops.hpp"
#include "../engine/primitive/broadcasting.hpp"
#include "../engine/primitive/conversions.hpp"
#include "../engine/support/throw_error.hpp"
#include "shapes.hpp"
#include "transpose.hpp"

namespace backflow {
namespace {

Value make_matmul(const Value& a, bool transpose_a, const Value& b, bool transpose_b, bool sums_batches = false);

/// Either input may be read transposed, so that gradients need no copies. Both have the same batch axes; but where B or
/// the result has none, the batches of A are treated as additional rows.
/// `compile` may give it a third input: see multiply_matrices.
struct Matmul final : Primitive {
  Matmul(bool transpose_a, bool transpose_b, bool has_factor = false)
      : Primitive("matmul"), transpose_a(transpose_a), transpose_b(transpose_b), has_factor(has_factor) {}

  void run_kernel(const View& y, Views x) const override {
    multiply_matrices(y, x, {transpose_a, transpose_b}, has_factor);
  }

  /// For Y = A B, dA = G Bᵀ and dB = Aᵀ G.
  InputGradients compute_vjp(const Value& y, const Value& g, InputMask required) const override {
    const Value& a = y.inputs()[0];
    const Value& b = y.inputs()[1];
    const bool is_shared = b.shape().size() == 2;
    InputGradients gradients(2);
    if (required[0])
      gradients[0] = transpose_a ? make_matmul(b, transpose_b, g, true) : make_matmul(g, false, b, !transpose_b);
    if (required[1])
      gradients[1] = transpose_b ? make_matmul(g, true, a, transpose_a, is_shared)
                                 : make_matmul(a, !transpose_a, g, false, is_shared);
    return gradients;
  }

  std::vector<Index> get_attributes() const override { return {transpose_a, transpose_b, has_factor}; }

  TilingRule get_tiling_rule(const Node& y) const override {
    const Shape& a = y.input(0).shape();
    const double work = static_cast<double>(y.input(0).size()) * static_cast<double>(y.shape().back()) / 5;
    if (y.shape().size() > 2 && y.input(1).shape().size() > 2) return {TilingRule::parallel, 0b11, work};
    if (transpose_a && transpose_b) return {};
    const bool is_narrow = a.size() == 2 && y.shape()[1] == 1 && a[0] > 1 && a[1] > 1 && a[1] <= 256;
    const Kernel loop_kernel = is_narrow ? get_matrix_vector_kernel(y.dtype(), transpose_a) : nullptr;
    if (transpose_a) return {TilingRule::reduction, 0b11, work, loop_kernel};
    return {TilingRule::parallel, has_factor ? 0b101U : 0b001U, work, loop_kernel};
  }

  /// Rows that are shorter than a few vectors would leave most lanes idle. So a tall matrix with such rows is processed
  /// a column at a time, which makes the product with a vector elementwise work.
  Value multiply_by_columns(const Node& y) const {
    const Value columns = transpose(y.inputs[0]);
    const Value vector = reshape_if_needed(y.inputs[1], {y.inputs[1].size()});
    std::vector<Value> parts;
    for (Index j = 0; j < columns.shape()[0]; ++j) parts.push_back(columns[j] * (transpose_a ? vector : vector[j]));
    if (!transpose_a) return reshape_if_needed(std::accumulate(parts.begin() + 1, parts.end(), parts[0]), y.shape());
    for (Value& part : parts) part = sum(part);
    return reshape_if_needed(stack(parts), y.shape());
  }

  /// Reads a transposed input in place, without a copy.
  Value simplify(const Node& y) const override {
    const Shape& a = y.input(0).shape();
    const bool is_tall = a.size() == 2 && a[0] >= 128 && a[1] > 1 && a[1] < 16;
    if (is_tall && y.shape().back() == 1 && (is_deferred(y.input(0)) || y.input(0).inputs.empty())) {
      return multiply_by_columns(y);
    }
    const auto is_transposed = [&](int i) {
      const Transpose* transposed = y.input(i).flags.is_placeholder ? get_op_as<Transpose>(y.input(i)) : nullptr;
      const bool have_matching_ranks =
          y.input(0).shape().size() == y.shape().size() && y.input(i).shape().size() == y.input(1).shape().size();
      return transposed && transposed->swaps_last_two_axes() && have_matching_ranks;
    };
    const auto get_stored_input = [&](int i) { return is_transposed(i) ? y.input(i).inputs[0] : y.inputs[i]; };
    if (!is_transposed(0) && !is_transposed(1)) return {};
    return make_matmul(get_stored_input(0), is_transposed(0) != transpose_a, get_stored_input(1),
                       is_transposed(1) != transpose_b);
  }

  Value fuse_epilogue(const Node& y, Epilogue epilogue, const Value& operand) const override {
    const bool has_tiles =
        y.input(1).shape().size() == 2 && y.shape().back() > 1 && y.input(0).size() > 1 && y.input(1).size() > 1;
    if (y.inputs.size() == 3 || transpose_a || !has_tiles || y.input(0).shape().back() > max_f32_depth) return {};
    return make_node(make_op<Matmul>(false, transpose_b, epilogue == Epilogue::factor),
                     std::array{y.inputs[0], y.inputs[1], operand}, y.shape(), y.dtype());
  }

  bool transpose_a, transpose_b, has_factor;
};

Value make_matmul(const Value& a, bool transpose_a, const Value& b, bool transpose_b, bool sums_batches) {
  Shape shape = sums_batches ? Shape(2) : a.shape();
  shape.end()[-2] = a.shape().end()[transpose_a ? -1 : -2];
  shape.back() = b.shape().end()[transpose_b ? -2 : -1];
  return make_node(make_op<Matmul>(transpose_a, transpose_b), std::array{a, b}, shape, a.dtype());
}

Shape drop_last_axes(const Shape& shape, Index count) { return {shape.begin(), shape.end() - count}; }

/// Broadcasts `x` to `batch_shape` followed by its last two axes.
Value broadcast_batch_axes(const Value& x, Shape batch_shape) {
  batch_shape.insert(batch_shape.end(), x.shape().end() - 2, x.shape().end());
  return broadcast_if_needed(x, batch_shape);
}

Value dispatch_matmul(const Value& a, const Value& b) {
  const Shape& left = a.shape();
  const Shape& right = b.shape();
  if (left.size() >= 2 && right.size() == 2) return make_matmul(a, false, b, false);
  if (left.size() == 1 && right.size() == 1) return sum(a * b);
  if (right.size() == 1) return reshape(dispatch_matmul(a, reshape(b, {right[0], 1})), drop_last_axes(left, 1));
  if (left.size() == 1) {
    Shape shape = drop_last_axes(right, 2);
    const Value column = broadcast_batch_axes(reshape(a, {left[0], 1}), shape);
    shape.push_back(right.back());
    return reshape(make_matmul(b, true, column, false), shape);
  }
  for (auto m = left.rbegin() + 2, n = right.rbegin() + 2; m != left.rend() && n != right.rend(); ++m, ++n) {
    if (*m == *n || *m == 1 || *n == 1) continue;
    throw_error("matmul", "got the shapes {} and {}; the sizes before the last two must be equal or 1", left, right);
  }
  const Shape batch_shape = get_broadcast_shape(drop_last_axes(left, 2), drop_last_axes(right, 2), "matmul");
  return make_matmul(broadcast_batch_axes(a, batch_shape), false, broadcast_batch_axes(b, batch_shape), false);
}

}  // namespace

Value matmul(const Value& a, const Value& b) {
  const Shape& left = a.shape();
  const Shape& right = b.shape();
  if (left.empty() || right.empty()) throw_error("matmul", "got the shapes {} and {}; use * for a scalar", left, right);
  if (const Index inner = right.end()[right.size() == 1 ? -1 : -2]; left.back() != inner) {
    throw_error("matmul", "got the shapes {} and {}; the inner sizes {} and {} must be equal", left, right, left.back(),
                inner);
  }
  std::array operands{a, b};
  unify_dtypes(operands, "matmul");
  return dispatch_matmul(operands[0], operands[1]);
}

}  // namespace backflow
