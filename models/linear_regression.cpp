#include "linear_regression.hpp"

#include <Eigen/Core>

#include "../engine/compiler/compile.hpp"
#include "../engine/primitive/basic_ops.hpp"
#include "../engine/support/throw_error.hpp"
#include "../ops/losses.hpp"
#include "../ops/reductions.hpp"
#include "../ops/shapes.hpp"
#include "data/features.hpp"
#include "linear_system.hpp"
#include "optimizers/optimizer.hpp"

namespace backflow {
namespace {

constexpr std::string_view regression = "LinearRegression";

using Eigen::MatrixXd, Eigen::VectorXd;

Value in_f64(const Value& data, Shape shape) { return reshape(astype(data, Dtype::f64), std::move(shape)); }

/// x · weights, for x of shape [rows, features]. One feature needs no matrix product.
Value weighted(const Value& x, const Value& weights) {
  return weights.size() == 1 ? reshape(x, {x.size()}) * weights[0] : matmul(x, weights);
}

/// A column of data, moved to around 0 so that a large offset costs no digits, and scaled by a power of 2 so that its
/// squares stay in range. The column of ones stays in the fit, so the move need not be exact.
struct ScaledColumn {
  ScaledColumn(const double* first, Index stride, double low, double high, bool centre, Dtype dtype)
      : first(first),
        stride(stride),
        middle(centre ? low / 2 + high / 2 : 0),
        is_constant(centre && differ_by_rounding(low, high, dtype)) {
    const double reach = std::max(high - middle, middle - low);
    if (std::isnormal(reach) && !is_constant) scale = std::ldexp(1.0, -std::ilogb(reach));
    noise = get_epsilon(dtype) * std::max({std::abs(low) * scale, std::abs(high) * scale, 1.0});
  }
  double operator[](Index row) const { return is_constant ? 0 : (first[row * stride] - middle) * scale; }

  const double* first;
  Index stride;
  double middle;
  bool is_constant;
  double scale = 1, noise;  // The noise is what rounding may have done to each scaled number.
};

std::vector<ScaledColumn> scaled_columns(const Value& matrix, bool centre, Dtype dtype) {
  const std::span<const double> numbers = matrix.elements<double>();
  const Index width = matrix.shape()[1];
  std::vector<double> low(numbers.begin(), numbers.begin() + width);
  const std::vector<double> high = max_of(matrix, 0).to_vector();
  for (Index start = 0; start < matrix.size(); start += width) {
    for (Index j = 0; j < width; ++j) low[j] = std::min(low[j], numbers[start + j]);
  }
  std::vector<ScaledColumn> columns;
  for (Index j = 0; j < width; ++j) columns.emplace_back(&numbers[j], width, low[j], high[j], centre, dtype);
  return columns;
}

}  // namespace

LinearRegression& LinearRegression::fit(const Value& x, const Value& y) {
  const auto features = std::make_shared<const Features>(regression, x, y);
  const Index rows = y.size();
  const Index count = features->count;
  const Index unknowns = count + options_.intercept;
  const Value x64 = in_f64(x, {rows, count});
  const Value y64 = in_f64(y, {rows, 1});
  const std::vector<ScaledColumn> columns = scaled_columns(x64, options_.intercept, x.dtype());
  const ScaledColumn target = scaled_columns(y64, options_.intercept, y.dtype())[0];

  const LinearSystem system(rows, unknowns, [&](Index first, Eigen::Ref<MatrixXd> block) {
    block.col(count).setOnes();
    for (Index j = 0; j <= count; ++j) {
      const ScaledColumn column = j < count ? columns[j] : target;
      for (Index i = 0; i < block.rows(); ++i) block(i, j < count ? j : unknowns) = column[first + i];
    }
  });
  // Each weight is a multiple of one unknown, and the intercept takes in the moves.
  VectorXd noise = VectorXd::Constant(unknowns, get_epsilon(Dtype::f64));
  VectorXd units = VectorXd::Constant(unknowns, 1 / target.scale);
  MatrixXd combinations = MatrixXd::Identity(unknowns, unknowns);
  for (Index j = 0; j < count; ++j) {
    noise[j] = columns[j].noise;
    units[j] *= columns[j].scale;
    if (options_.intercept) combinations(count, j) = -columns[j].middle * columns[j].scale;
  }
  const Solution solution(system.without_noise(noise * std::sqrt(rows)), get_epsilon(x.dtype()));
  const double squares = system.rest * system.rest + (system.r * solution.x - system.c).squaredNorm();
  const double variance = rows > solution.rank ? squares / static_cast<double>(rows - solution.rank) : INFINITY;
  const VectorXd values = (combinations * solution.x).cwiseProduct(units);
  const VectorXd errors = solution.covariance(combinations, variance).diagonal().cwiseSqrt().cwiseProduct(units);

  features_ = features;
  weights_.assign(values.data(), values.data() + count);
  standard_errors_.assign(errors.data(), errors.data() + count);
  intercept_ = options_.intercept ? values[count] + target.middle : 0;
  intercept_standard_error_ = options_.intercept ? errors[count] : 0;
  score(y64, squares / static_cast<double>(rows) / target.scale / target.scale);
  return *this;
}

LinearRegression& LinearRegression::fit(const Value& x, const Value& y, const Descent& descent) {
  const auto features = std::make_shared<const Features>(regression, x, y);
  const Value x64 = in_f64(x, {y.size(), features->count});
  const Value y64 = in_f64(y, {y.size()});
  const Parameter w(zeros({features->count}), "weights");
  const Parameter b(0.0, "intercept");
  const Sgd sgd(options_.intercept ? std::vector{w, b} : std::vector{w}, {.rate = descent.rate});
  const auto loss = [&] { return mse(weighted(x64, w) + b, y64); };
  const auto step = compile([&] { sgd.step(loss()); });
  for (Index i = 0; i < descent.steps; ++i) step();
  const double reached = loss().item();
  if (!(reached <= mse(0, y64).item() * (1 + 1e-9))) {
    throw_error(regression, "the descent diverges; lower the rate, or standardize the inputs");
  }

  features_ = features;
  weights_ = w.to_vector();
  intercept_ = b.item();
  standard_errors_.clear();
  intercept_standard_error_ = NAN;
  score(y64, reached);
  return *this;
}

void LinearRegression::score(const Value& y, double loss) {
  const double spread = (options_.intercept ? variance(y) : mse(0, y)).item();
  loss_ = loss;
  r_squared_ = spread > 0 ? 1 - loss / spread : NAN;
  watched_.mark_as_changed();
}

Value LinearRegression::predict(const Value& x) const {
  if (is_tracing()) watched_.mark_as_traced();
  const Shape shape = (features_ ? *features_ : Features()).predictions_for(regression, x);
  const Value examples = in_f64(x, {x.size() / features_->count, features_->count});
  return astype(reshape(weighted(examples, array(weights_)) + intercept_, shape), x.dtype());
}

}  // namespace backflow
