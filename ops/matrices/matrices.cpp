// The matrix ops. Their derivatives are expressed in terms of each other (Giles 2008; Murray 2016).
#include "matrices.hpp"

#include <Eigen/Core>

#include "../../engine/primitive/basic_ops.hpp"
#include "../../engine/primitive/broadcasting.hpp"
#include "../../engine/primitive/conversions.hpp"
#include "../../engine/support/throw_error.hpp"
#include "../creation.hpp"
#include "../shapes.hpp"
#include "../transpose.hpp"
#include "condition.hpp"
#include "factorize.hpp"

namespace backflow {
namespace {

/// A mutable f64 copy of a matrix or a vector.
class WorkMatrix {
 public:
  /// If `is_transposed`, x must be square.
  explicit WorkMatrix(const View& x, bool is_transposed = false)
      : buffer_(x.size * Index{sizeof(double)}),
        block(RowMajor::Map(buffer_.data<double>(), x.shape[0], x.size / x.shape[0])) {
    if (is_transposed && x.dtype == Dtype::f64) {
      transpose_block(x.elements<double>(), block.cols(), block.rows(), block.cols(), block.data(), block.cols());
      return;
    }
    dispatch_dtype(x.dtype, [&]<class T>(T) { std::copy_n(x.elements<T>(), x.size, block.data()); });
    for (Index i = 0; is_transposed && i < block.rows(); ++i) {
      for (Index j = 0; j < i; ++j) std::swap(block(i, j), block(j, i));
    }
  }
  View get_view(const View& shape_source) const {
    return {buffer_.data(), shape_source.shape, shape_source.size, Dtype::f64};
  }
  void copy_to(const View& y) const {
    dispatch_dtype(y.dtype, [&]<class T>(T) { std::copy_n(block.data(), y.size, y.elements<T>()); });
  }

 private:
  Buffer buffer_;

 public:
  Block block;
};

struct Lu {
  Lu(std::string_view op, const View& a, bool is_transposed) : factors(a, is_transposed), permutation(a.shape[0]) {
    sign = factorize_lu(factors.block, permutation, get_epsilon(a.dtype));
    if (sign == 0 ||
        is_numerically_singular(factors.block, Triangle::unit_lower, factors.block, get_epsilon(a.dtype))) {
      throw OutOfDomain(
          format_text("[{}] the matrix is singular to working precision, or contains NaN; check for linearly "
                      "dependent rows, or add a small multiple of eye(n)",
                      op));
    }
  }
  WorkMatrix factors;
  std::vector<Index> permutation;
  int sign;
};

/// These ops throw on an invalid matrix, so fast-math must not rewrite their inputs.
struct MatrixOp : Primitive {
  constexpr explicit MatrixOp(const char* name)
      : Primitive(name, {.may_throw = true}, {.sensitive_inputs = all_inputs}) {}
};

/// The lower triangle, with the diagonal times a factor. It is its own derivative.
struct LowerTriangle final : Primitive {
  explicit LowerTriangle(bool halves_diagonal) : Primitive("lower_triangle"), halves_diagonal(halves_diagonal) {}
  static Value apply(const Value& a, bool halves_diagonal) {
    return make_node(make_op<LowerTriangle>(halves_diagonal), {&a, 1}, a.shape(), a.dtype());
  }
  void run_kernel(const View& y, Views x) const override {
    dispatch_dtype(y.dtype, [&]<class T>(T) {
      for (Index i = 0, n = y.shape[0]; i < n; ++i) {
        T* const diagonal = std::copy_n(x[0].elements<T>() + i * n, i + 1, y.elements<T>() + i * n) - 1;
        if (halves_diagonal) *diagonal /= 2;
        std::fill_n(diagonal + 1, n - i - 1, 0);
      }
    });
  }
  InputGradients compute_vjp(const Value& /*y*/, const Value& g, InputMask /*required*/) const override {
    return {apply(g, halves_diagonal)};
  }
  std::vector<Index> get_attributes() const override { return {halves_diagonal}; }
  bool halves_diagonal;
};

/// y = a⁻¹ b, or with `is_transposed` a⁻ᵀ b, for a full matrix or for its lower triangle.
struct Solve final : MatrixOp {
  Solve(bool is_lower, bool is_transposed)
      : MatrixOp(is_lower ? "solve_lower" : "solve"), is_lower(is_lower), is_transposed(is_transposed) {}
  static Value apply(const Value& a, const Value& b, bool is_lower, bool is_transposed) {
    return make_node(make_op<Solve>(is_lower, is_transposed), std::array{a, b}, b.shape(), b.dtype());
  }

  void run_kernel(const View& y, Views x) const override {
    WorkMatrix b(x[1]);
    if (is_lower) {
      const WorkMatrix l(x[0], is_transposed);
      if ((l.block.diagonal().array() == 0).any()) {
        throw OutOfDomain("[solve_lower] the matrix is singular: its diagonal contains a 0");
      }
      solve_triangular(l.block, is_transposed ? Triangle::upper : Triangle::lower, b.block);
    } else {
      const Lu lu(name, x[0], is_transposed);
      const WorkMatrix unpermuted(x[1]);
      for (Index i = 0; const Index row : lu.permutation) b.block.row(i++) = unpermuted.block.row(row);
      solve_triangular(lu.factors.block, Triangle::unit_lower, b.block);
      solve_triangular(lu.factors.block, Triangle::upper, b.block);
    }
    b.copy_to(y);
  }

  /// db = a⁻ᵀ g, and da = -db yᵀ.
  InputGradients compute_vjp(const Value& y, const Value& g, InputMask required) const override {
    const Value db = apply(y.inputs()[0], g, is_lower, !is_transposed);
    if (!required[0]) return {Value(), db};
    const Shape columns{y.shape()[0], y.shape().size() == 1 ? 1 : y.shape()[1]};
    const Value left = reshape_if_needed(is_transposed ? y : db, columns);
    const Value da = matmul(-left, transpose(reshape_if_needed(is_transposed ? db : y, columns)));
    return {is_lower ? LowerTriangle::apply(da, false) : da, db};
  }

  std::vector<Index> get_attributes() const override { return {is_lower, is_transposed}; }
  bool is_lower, is_transposed;
};

struct Cholesky final : MatrixOp {
  constexpr Cholesky() : MatrixOp("cholesky") {}

  /// It factorizes the mean of a and aᵀ, which may differ by rounding.
  void run_kernel(const View& y, Views x) const override {
    WorkMatrix a(x[0]);
    const WorkMatrix a_transposed(x[0], true);
    const Index n = y.shape[0];
    const Eigen::RowVectorXd scales = a.block.diagonal().cwiseAbs().cwiseSqrt();
    for (Index i = 0; i < n; ++i) {
      const auto excess_asymmetry = (a.block.row(i) - a_transposed.block.row(i)).cwiseAbs() - 1e-3 * scales[i] * scales;
      if (excess_asymmetry.maxCoeff() > 0)
        throw OutOfDomain(format_text("[cholesky] the matrix is not symmetric, in row {}", i));
      a.block.row(i) = a.block.row(i) / 2 + a_transposed.block.row(i) / 2;
    }
    const Eigen::RowVectorXd min_pivots = get_epsilon(y.dtype) * scales.cwiseAbs2();
    if (const Index row = factorize_cholesky(a.block, min_pivots.data()); row >= 0) {
      throw OutOfDomain(format_text(
          "[cholesky] the matrix is not positive definite, at the pivot of row {}; if it should be, add a small "
          "multiple of eye(n)",
          row));
    }
    WorkMatrix l(a.get_view(y), true);
    for (Index i = 0; i < n; ++i) l.block.row(i).tail(n - i - 1).setZero();
    if (is_numerically_singular(l.block, Triangle::lower, a.block, get_epsilon(y.dtype))) {
      throw OutOfDomain(
          "[cholesky] the matrix is not positive definite: it is singular to working precision; if it "
          "should be, add a small multiple of eye(n)");
    }
    l.copy_to(y);
  }

  /// da is the symmetric part of l⁻ᵀ P l⁻¹, where P is the lower triangle of lᵀ g with half its diagonal.
  InputGradients compute_vjp(const Value& l, const Value& g, InputMask /*required*/) const override {
    const Value p = LowerTriangle::apply(matmul(transpose(l), g), true);
    const Value s = Solve::apply(l, transpose(Solve::apply(l, p, true, true)), true, true);
    return {0.5 * (s + transpose(s))};
  }
};

struct LogDet final : MatrixOp {
  constexpr LogDet() : MatrixOp("log_det") {}

  void run_kernel(const View& y, Views x) const override {
    const Lu lu(name, x[0], false);
    double total = 0;
    int sign = lu.sign;
    for (const double pivot : lu.factors.block.diagonal()) {
      total += std::log(std::abs(pivot));
      if (pivot < 0) sign = -sign;
    }
    if (sign < 0) throw OutOfDomain("[log_det] the determinant is negative, so the matrix is not positive definite");
    dispatch_dtype(y.dtype, [&]<class T>(T) { *y.elements<T>() = static_cast<T>(total); });
  }

  /// da = g a⁻ᵀ.
  InputGradients compute_vjp(const Value& y, const Value& g, InputMask /*required*/) const override {
    const Value& a = y.inputs()[0];
    return {multiply_no_nan(g, Solve::apply(a, eye(a.shape()[0], a.dtype()), false, true))};
  }
};

Index get_square_size(const Value& a, std::string_view op) {
  if (a.shape().size() != 2 || a.shape()[0] != a.shape()[1]) {
    throw_error(op, "got the shape {}, but takes a square matrix", a.shape());
  }
  return a.shape()[0];
}

Value check_and_solve(std::string_view op, const Value& a, const Value& b, bool is_lower) {
  if (a.shape().size() != 2 || a.shape()[0] != a.shape()[1] || b.shape().empty() || b.shape().size() > 2 ||
      b.shape()[0] != a.shape()[0]) {
    throw_error(op, "got the shapes {} and {}, but takes [n, n], and [n] or [n, m]", a.shape(), b.shape());
  }
  std::array operands{a, b};
  unify_dtypes(operands, op);
  return Solve::apply(operands[0], operands[1], is_lower, false);
}

}  // namespace

Value cholesky(const Value& a) {
  get_square_size(a, "cholesky");
  return make_node(singleton<Cholesky>, {&a, 1}, a.shape(), a.dtype());
}

Value solve_lower(const Value& l, const Value& b) { return check_and_solve("solve_lower", l, b, true); }
Value solve(const Value& a, const Value& b) { return check_and_solve("solve", a, b, false); }

Value log_det(const Value& a) {
  return get_square_size(a, "log_det") == 0 ? sum(a) : make_node(singleton<LogDet>, {&a, 1}, {}, a.dtype());
}

Value diagonal(const Value& a) {
  const Index n = get_square_size(a, "diagonal");
  return take(reshape(a, {n * n}), arange(n) * (n + 1));
}

}  // namespace backflow
