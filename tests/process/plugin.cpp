// A plugin that uses both backflow and Eigen. It is compiled with other flags than the library, so that its Eigen
// allocates differently, and its thread-local storage is too large for the static TLS block.
#include <Eigen/Core>
#include <backflow/backflow.hpp>

thread_local std::array<double, 4096> workspace;

/// It returns 3, the slope of y = 3x, if a fit and a threaded op both work.
extern "C" [[gnu::visibility("default")]] double fit_slope() {
  const Eigen::VectorXd x = Eigen::VectorXd::LinSpaced(50, 1, 2);
  Eigen::MatrixXd columns(50, 1);
  columns.col(0) = 3 * x;
  const Eigen::VectorXd y = columns * Eigen::VectorXd::Ones(1);
  const backflow::Parameter k(1.0), b(1.0);
  backflow::least_squares([&] { return k * backflow::array(x) + b - backflow::array(y); }, {k, b});
  backflow::set_threads(3);
  mean(exp(0 * b * backflow::ones({2'000'000})) * k).backward();
  workspace[0] = k.item() * k.grad().item();
  return workspace[0];
}
