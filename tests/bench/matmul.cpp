// Eager matmul beside OpenBLAS, on one thread. Unset OPENBLAS_CORETYPE first.
#include <cblas.h>

#include <backflow/backflow.hpp>

#include "peers/common.hpp"

namespace bf = backflow;

int main() {
  bf::set_threads(1), openblas_set_num_threads(1);
  std::printf(
      "OpenBLAS on %s\n| m, k, n | f64 GFLOP/s | of OpenBLAS | f32 GFLOP/s | of OpenBLAS |\n|---|---|---|---|---|\n",
      openblas_get_corename());
  const std::vector<std::array<int, 3>> shapes{{8, 8, 8},       {16, 16, 16},    {33, 17, 29},       {64, 64, 64},
                                               {127, 129, 131}, {256, 256, 256}, {1024, 1024, 1024}, {10000, 13, 3},
                                               {3, 10000, 5},   {4, 500, 1000},  {1000, 2, 1000},    {1000, 1000, 1},
                                               {1, 1000, 1000}, {5000, 300, 10}};
  for (const auto& shape : shapes) {
    const int m = shape[0], k = shape[1], n = shape[2];
    std::printf("| %d, %d, %d |", m, k, n);
    for (const bf::Dtype dtype : {bf::Dtype::f64, bf::Dtype::f32}) {
      const bf::Value a = bf::Random(1).uniform({m, k}, dtype), b = bf::Random(2).uniform({k, n}, dtype);
      std::vector<double> c(std::size_t{1} * m * n);
      const auto blas = [&]<class T>(T, auto gemm, auto gemv) {
        const T *left = a.elements<T>().data(), *right = b.elements<T>().data();
        T* const out = reinterpret_cast<T*>(c.data());
        if (n == 1) return gemv(CblasRowMajor, CblasNoTrans, m, k, 1, left, k, right, 1, 0, out, 1);
        if (m == 1) return gemv(CblasRowMajor, CblasTrans, k, n, 1, right, n, left, 1, 0, out, 1);
        gemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, left, k, right, n, 0, out, n);
      };
      const double ours = yardstick::time_us([&] { matmul(a, b); });
      const double theirs = yardstick::time_us([&] {
        dtype == bf::Dtype::f64 ? blas(0.0, cblas_dgemm, cblas_dgemv) : blas(0.0F, cblas_sgemm, cblas_sgemv);
      });
      std::printf(" %.1f | %.0f%% |", 2e-3 * m * k * n / ours, 100 * theirs / ours);
    }
    std::printf("\n");
  }
}
