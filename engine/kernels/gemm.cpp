#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/kernels/gemm.cpp"
#include <hwy/foreach_target.h>

#include "elementwise-inl.hpp"
#include "gemm-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace backflow::HWY_NAMESPACE {
namespace {

template <class T>
void multiply_batches(const View& y, Views x, std::array<bool, 2> is_transposed, bool is_factor) {
  const bool has_batches = y.shape.size() > 2 && x[1].shape.size() > 2;
  const Index batch_count = has_batches ? AxisPartition(y.shape, 0, std::ssize(y.shape) - 2).length : 1;
  const Index column_count = y.shape.back();
  const Index row_count = y.size / batch_count / column_count;
  const Index depth = x[0].size / batch_count / row_count;
  const Matrix<T> epilogue =
      x.size() == 2 ? Matrix<T>{} : Matrix<T>{x[2].elements<T>(), is_factor ? column_count : 0, 1};
  const double work = static_cast<double>(y.size) * static_cast<double>(depth) / 5;
  parallel_for(batch_count, batch_count > 1 ? choose_thread_count(work) : 1, [&](Index batch, int) HWY_ATTR {
    const auto get_operand = [&](int i, Index size) HWY_ATTR {
      const Matrix<T> stored{x[i].elements<T>() + batch * size, x[i].shape.back(), 1};
      return is_transposed[i] ? stored.transposed() : stored;
    };
    T* const result = y.elements<T>() + batch * row_count * column_count;
    compute_gemm(get_operand(0, row_count * depth), get_operand(1, depth * column_count), result, epilogue, row_count,
                 depth, column_count);
  });
}

void subtract_product_f64(const Matrix<double>& a, const Matrix<double>& b, const Matrix<double>& c, Index row_count,
                          Index depth, Index column_count) {
  const Buffer product(row_count * column_count * Index{sizeof(double)});
  // A matrix-vector product requires a contiguous vector.
  const Buffer column(column_count == 1 ? depth * Index{sizeof(double)} : 0);
  for (Index k = 0; column_count == 1 && k < depth; ++k) column.data<double>()[k] = *b.at(k, 0);
  const Matrix<double> right_operand = column_count == 1 ? Matrix<double>{column.data<double>(), 1, 1} : b;
  if (row_count == 1) {
    multiply_blocks<double>(a, right_operand, {product.data<double>(), column_count, 1}, {}, row_count, depth,
                            column_count);
  } else {
    compute_gemm<double>(a, right_operand, product.data<double>(), {}, row_count, depth, column_count);
  }
  const Tag<double> tag;
  for (Index i = 0; i < row_count; ++i) {
    for (Index j = 0; j < column_count; j += lane_count<double>) {
      const auto difference = hn::Sub(load_partial(c.at(i, j), column_count - j),
                                      hn::LoadU(tag, product.data<double>() + i * column_count + j));
      if (column_count - j >= lane_count<double>) hn::StoreU(difference, tag, c.at(i, j));
      if (column_count - j < lane_count<double>) store_partial(difference, c.at(i, j), column_count - j);
    }
  }
}

/// X w and Xᵀ g on a block of a loop's rows. With both in one loop, the second reads X from the L1 cache.
template <class T, bool is_transposed>
HWY_NOINLINE HWY_FLATTEN void multiply_rows(const Instruction& instruction, Index first_row, Index row_count) {
  const Matrix<T> x{static_cast<T*>(instruction.operands[1].start) + first_row * instruction.width, instruction.width,
                    1};
  T* const y = get_operand_address<T>(instruction.operands[0], first_row);
  T* const v = get_operand_address<T>(instruction.operands[2], first_row);
  if constexpr (is_transposed) {
    multiply_vector_matrix(v, x, row_count, instruction.width, y, first_row > 0);
  } else {
    multiply_matrix_vector(x, v, row_count, instruction.width, y);
  }
}

template <class T>
Kernel get_row_kernel(bool is_transposed) {
  return reinterpret_cast<Kernel>(is_transposed ? call_on_block<T, multiply_rows<T, true>>
                                                : call_on_block<T, multiply_rows<T, false>>);
}

}  // namespace
}  // namespace backflow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace backflow {

void multiply_matrices(const View& y, Views x, std::array<bool, 2> is_transposed, bool is_factor) {
  BACKFLOW_TYPED(multiply_batches, y.dtype)(y, x, is_transposed, is_factor);
}

Kernel get_matrix_vector_kernel(Dtype dtype, bool is_transposed) {
  return BACKFLOW_TYPED(get_row_kernel, dtype)(is_transposed);
}

void subtract_product(const Strided<double>& a, const Strided<double>& b, const Strided<double>& c, Index row_count,
                      Index depth, Index column_count) {
  BACKFLOW_DISPATCH(subtract_product_f64)(a, b, c, row_count, depth, column_count);
}

}  // namespace backflow
#endif
