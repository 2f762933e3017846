// solve, log_det and cholesky reject singular matrices, and accept ill-conditioned or badly scaled ones.
#include <numbers>

#include "../helpers.hpp"

namespace {

void check_rejected_as_singular(const Value& a) {
  check_error([&] { solve(a, ones({a.shape()[0]}, a.dtype())); }, {"[solve]", "singular"});
  check_error([&] { log_det(a); }, {"[log_det]", "singular"});
}

/// Powers of 2 from 2^-max_exponent to 2^max_exponent, which scale a matrix without rounding.
Value draw_binary_scales(const Random& rng, Index n, int max_exponent, Dtype dtype) {
  Elements scales = rng.uniform({n}).to_vector();
  for (double& scale : scales) scale = std::ldexp(1, static_cast<int>((2 * scale - 1) * max_exponent));
  return astype(array(scales), dtype);
}

Value scale_rows_and_columns(const Value& a, const Value& row_scales, const Value& column_scales) {
  return reshape(row_scales, {-1, 1}) * a * reshape(column_scales, {1, -1});
}

/// A symmetric matrix with these eigenvalues. Its eigenvectors are the orthonormal sine basis.
Value make_matrix_with_spectrum(const Value& eigenvalues) {
  const Index n = eigenvalues.size();
  const auto period = static_cast<double>(n + 1);
  const Value k = arange(n) + 1;
  const Value q = std::sqrt(2 / period) * sin(reshape(k, {n, 1}) * reshape(k, {1, n}) * (std::numbers::pi / period));
  return matmul(q * eigenvalues, q);
}

}  // namespace

TEST_CASE("an integer matrix with determinant 0 is singular") {
  for (const Dtype dtype : {Dtype::f64, Dtype::f32}) {
    const Value a = astype(array({53, 60, 23, 60, 68, 28, 23, 28, 61}, {3, 3}), dtype);
    check_rejected_as_singular(a);
    check_error([&] { compile([](const Value& m) { return solve(m, m); })(a); }, {"singular"});
    check_error([&] { cholesky(a); }, {"not positive definite"});
  }
}

TEST_CASE("rank-deficient products are singular at every size and scaling") {
  const Random rng(1);
  for (const Dtype dtype : {Dtype::f64, Dtype::f32}) {
    for (const Index n : {2, 3, 4, 5, 8, 9, 17, 40, 100}) {
      for (Index trial = 0; trial < 4 + 300 / n; ++trial) {
        INFO("n=", n, " trial=", trial, " f32=", dtype == Dtype::f32);
        const Value x = astype(rng.normal({n, n - 1}), dtype), gram = matmul(x, transpose(x));
        const Value scales = draw_binary_scales(rng, n, trial % 2 == 0 ? 0 : 40, dtype);
        const Value a = scale_rows_and_columns(gram, scales, scales);
        check_rejected_as_singular(a);
        check_error([&] { cholesky(a); }, {"not positive definite"});
        const Value product = matmul(x, astype(rng.normal({n - 1, n}), dtype));
        check_rejected_as_singular(scale_rows_and_columns(product, scales, draw_binary_scales(rng, n, 40, dtype)));
      }
    }
  }
}

TEST_CASE("the f32 Gram matrix of a tall matrix with dependent columns is singular") {
  const Random rng(4);
  for (const Shape& shape : {Shape{100, 5}, Shape{150, 50}}) {
    for (int trial = 0; trial < 100; ++trial) {
      const Index rank = shape[1] - 1;
      const Value x = matmul(rng.normal({shape[0], rank}, Dtype::f32), rng.normal({rank, shape[1]}, Dtype::f32));
      check_rejected_as_singular(matmul(transpose(x), x));
    }
  }
}

TEST_CASE("a condition number of 1e12 is accepted in f64, and one of 1e5 in f32") {
  for (const auto& [dtype, condition] : {std::pair{Dtype::f64, 1e12}, {Dtype::f32, 1e5}}) {
    for (const Index n : {2, 3, 10, 200}) {
      for (const Index small_count : {Index{1}, n / 2, n - 1}) {
        INFO("n=", n, " small_count=", small_count, " condition=", condition);
        const Value a = astype(make_matrix_with_spectrum(where(arange(n) < small_count, 1 / condition, 1)), dtype);
        const Value x = astype(Random(2).normal({n}), dtype);
        check_elements(solve(a, matmul(a, x)), x.to_vector(), 0.1, 1);
        const double expected = -std::log(condition) * static_cast<double>(small_count);
        CHECK(is_close(log_det(a).item(), expected, 1e-3));
        CHECK(is_close(2 * sum(log(diagonal(cholesky(a)))).item(), expected, 1e-3));
      }
    }
  }
}

TEST_CASE("a well-conditioned matrix is accepted with its rows and columns scaled") {
  check_elements(solve(array({1e-20, 0, 0, 1}, {2, 2}), ones({2})), {1e20, 1});
  check_elements(solve(array({1e-300, 0, 0, 1e300}, {2, 2}), ones({2})), {1e300, 1e-300});
  check_elements(solve(array({1, 1e100, 0, 1}, {2, 2}), array({0, 1})), {-1e100, 1});
  const Random rng(3);
  for (const auto& [dtype, max_exponent] : {std::pair{Dtype::f64, 200}, {Dtype::f32, 40}}) {
    for (const Index n : {2, 3, 7, 30, 100}) {
      INFO("n=", n, " max_exponent=", max_exponent);
      const Value eigenvalues = 1 + rng.uniform({n}), a = astype(make_matrix_with_spectrum(eigenvalues), dtype);
      const Value x = astype(rng.normal({n}), dtype), unit = ones({n}, dtype);
      const Value first = draw_binary_scales(rng, n, max_exponent, dtype);
      const Value second = draw_binary_scales(rng, n, max_exponent, dtype);
      for (const auto& [rows, columns] : {std::pair{first, unit}, {unit, second}, {first, second}}) {
        const Value scaled = scale_rows_and_columns(a, rows, columns);
        check_elements(solve(scaled, rows * matmul(a, x)) * columns, x.to_vector(), 1e-5, 1);
        CHECK(is_close(log_det(scaled).item(), sum(log(eigenvalues * astype(rows * columns, Dtype::f64))).item(), 1e-5,
                       1));
      }
      const Value l = cholesky(scale_rows_and_columns(a, first, first)) / reshape(first, {n, 1});
      check_elements(matmul(l, transpose(l)), a.to_vector(), 1e-5, 1);
    }
  }
}

TEST_CASE("a triangular matrix with a huge inverse is accepted") {
  for (const Index n : {60, 600, 1000}) {
    const Value column_offsets = reshape(arange(n), {1, n}) - reshape(arange(n), {n, 1});
    const Value a = eye(n) - 2 * (column_offsets == 1);
    CHECK(solve(a, ones({n}))[0].item() == std::ldexp(1, static_cast<int>(n)));  // It is 2^n - 1, rounded.
    CHECK(log_det(a).item() == 0);
  }
}
