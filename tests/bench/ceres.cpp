// least_squares beside Ceres (automatic derivatives, dense QR), on the yardstick's curve plus noise.
// Each time is that of a whole fit, with all set-up; Ceres gets the loosest tolerance that reaches our accuracy.
#include <ceres/ceres.h>

#include <backflow/backflow.hpp>

#include "peers/common.hpp"

namespace bf = backflow;
using namespace yardstick;

namespace {

/// With bounds, each parameter stays from 0 up to this, which holds the seventh below its best value.
double ceiling = INFINITY;

template <class T, class X>
T curve(const T* p, const X& x) {
  const auto bell = [&](const T& centre, const T& width) {
    const T z = (x - centre) / width;
    return exp(-(z * z));
  };
  return p[0] * exp(-p[1] * x) + p[2] * bell(p[3], p[4]) + p[5] * bell(p[6], p[7]);
}

/// `count` rows from `first` on.
struct Residuals {
  template <class T>
  bool operator()(const T* p, T* r) const {
    for (int i = 0; i < count; ++i) r[i] = curve(p, rows->x[first + i]) - rows->y[first + i];
    return true;
  }
  const Rows* rows;
  int first, count;
};

std::vector<double> fit_with_ceres(const Rows& rows, double tolerance, bool one_block = true) {
  std::vector<double> p = curve_start();
  ceres::Problem problem;
  const int count = static_cast<int>(rows.x.size());
  if (one_block) {
    problem.AddResidualBlock(
        new ceres::AutoDiffCostFunction<Residuals, ceres::DYNAMIC, 8>(new Residuals{&rows, 0, count}, count), nullptr,
        p.data());
  }
  for (int i = 0; !one_block && i < count; ++i) {  // the usual way
    problem.AddResidualBlock(new ceres::AutoDiffCostFunction<Residuals, 1, 8>(new Residuals{&rows, i, 1}), nullptr,
                             p.data());
  }
  for (int i = 0; std::isfinite(ceiling) && i < 8; ++i) {
    problem.SetParameterLowerBound(p.data(), i, 0);
    problem.SetParameterUpperBound(p.data(), i, ceiling);
  }
  ceres::Solver::Options options;
  options.linear_solver_type = ceres::DENSE_QR;
  options.logging_type = ceres::SILENT;
  options.function_tolerance = options.gradient_tolerance = 0;
  options.parameter_tolerance = tolerance;
  ceres::Solver::Summary summary;
  ceres::Solve(options, &problem, &summary);
  // Ceres projects its unconstrained step onto the bounds, and so stalls short of the optimum once a bound is active.
  // A second solve, with those parameters held constant, reaches it.
  std::vector<int> active_indices;
  for (int i = 0; i < 8; ++i) {
    if (p[i] == 0 || p[i] == ceiling) active_indices.push_back(i);
  }
  if (!active_indices.empty()) {
    problem.SetManifold(p.data(), new ceres::SubsetManifold(8, active_indices));
    ceres::Solve(options, &problem, &summary);
  }
  return p;
}

bf::Fit fit_with_backflow(const bf::Value& x, const bf::Value& y) {
  std::vector<bf::Parameter> p;
  for (const double start : curve_start()) p.emplace_back(start);
  bf::FitOptions options;
  for (int i = 0; std::isfinite(ceiling) && i < 8; ++i) options.bounds.push_back({p[i], 0, ceiling});
  return bf::least_squares([&] { return curve(std::vector<bf::Value>(p.begin(), p.end()).data(), x) - y; }, p, options);
}

double digits(const std::vector<double>& a, const std::vector<double>& b) {
  return -std::log10(max_of(abs(bf::array(a) / bf::array(b) - 1)).item());
}

}  // namespace

int main() {
  bf::set_threads(1);
  const std::vector<double> truth{98.8, 0.0105, 100.5, 67.5, 23.1, 72, 179, 18.4};
  for (const auto& [count, high] : {std::pair<std::size_t, double>{250, INFINITY}, {250, 178.5}, {100'000, INFINITY}}) {
    ceiling = high;
    if (std::isfinite(high)) std::printf("with bounds, ");
    Rows rows = curve_rows(count);
    for (std::size_t i = 0; i < count; ++i) rows.y[i] = curve(truth.data(), rows.x[i]) + 8 * (u(3, i) - 0.5);
    const bf::Value x = bf::array(rows.x), y = bf::array(rows.y);
    const bf::Fit ours = fit_with_backflow(x, y);
    const double reached = digits(fit_with_ceres(rows, 1e-16), ours.values);
    if (!(reached >= 8)) {
      std::printf("%zu rows: the solvers agree to only %.1f digits\n", count, reached);
      return 1;
    }
    double tolerance = 1e-4;
    while (digits(fit_with_ceres(rows, tolerance), ours.values) < std::min(9.0, reached)) tolerance /= 10;
    const double our_us = time_us([&] { fit_with_backflow(x, y); }),
                 their_us = time_us([&] { fit_with_ceres(rows, tolerance); });
    std::printf(
        "%zu rows: backflow %.0f us (%ld iterations), Ceres %.0f us (they agree to %.1f digits): %.2f times as fast\n",
        count, our_us, long(ours.iterations), their_us, digits(fit_with_ceres(rows, tolerance), ours.values),
        their_us / our_us);
    std::printf("  with a residual block for each row, Ceres takes %.0f us\n",
                time_us([&] { fit_with_ceres(rows, tolerance, false); }));
  }
}
