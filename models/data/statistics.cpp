#include "statistics.hpp"

#include <algorithm>
#include <cmath>

#include "../../engine/compiler/compile.hpp"
#include "../../engine/inspect/non_finite.hpp"
#include "../../engine/primitive/basic_ops.hpp"
#include "../../engine/support/throw_error.hpp"
#include "../../ops/losses.hpp"
#include "../../ops/math.hpp"
#include "../../ops/random.hpp"
#include "../../ops/reductions.hpp"
#include "../../ops/shapes.hpp"
#include "features.hpp"

namespace backflow {

double correlation(const Value& a, const Value& b) {
  if (a.shape().size() != 1 || a.shape() != b.shape()) {
    throw_error("correlation", "got the shapes {} and {}, but needs two vectors of one length", a.shape(), b.shape());
  }
  return correlation(stack({astype(a, Dtype::f64), astype(b, Dtype::f64)}, 1))[0][1].item();
}

Value correlation(const Table& table) {
  std::vector<Value> columns;
  for (Index i = 0; i < std::ssize(table.columns()); ++i) {
    if (!table.columns()[i].is_text) columns.push_back(table.column(i));
  }
  if (columns.empty()) throw_error("correlation", "the table has no column of numbers");
  return correlation(transpose(stack(columns)));
}

Value correlation(const Value& columns) {
  if (columns.shape().size() != 2 || columns.size() == 0) {
    throw_error("correlation", "got the shape {}, but needs a matrix with rows and columns", columns.shape());
  }
  const Value data = astype(stop_gradient(columns), Dtype::f64);
  const bool complete = find_non_finite_index(data) < 0;
  const auto or_else = [&](double missing) { return complete ? data : where(is_nan(data), missing, data); };
  const std::array range{min_of(or_else(INFINITY), 0), max_of(or_else(-INFINITY), 0)};
  // Scaling into [0, 1] keeps the squares in range, and taking the mean away keeps them from cancelling.
  const Value width = where(differ_by_rounding(range[0], range[1], columns.dtype()), INFINITY, range[1] - range[0]);
  const auto unit = [&](const Value& x) { return where(is_nan(x), 0, (x - range[0]) / width); };
  const Value centre = compile([&](const Value& x) { return sum(unit(x), 0) / sum(1 - is_nan(x), 0); })(data);
  return stop_gradient(compile([&](const Value& x) {
    const Value present = 1 - is_nan(x);
    const Value z = where(present, unit(x) - centre, 0);
    // Element [i, j] of each sum goes over the rows that have both i and j.
    const auto over_pairs = [&](const Value& v) {
      return complete ? broadcast_to(transpose(sum(v, 0, true)), {x.shape()[1], x.shape()[1]})
                      : matmul(transpose(v), present);
    };
    const Value count = over_pairs(present);
    const Value total = over_pairs(z);
    const Value squares = over_pairs(square(z));
    const Value left = squares - square(total) / count;
    const Value spread = sqrt(where(left > 1e-13 * squares, left, NAN));
    return clamp((matmul(transpose(z), z) - total * transpose(total) / count) / (spread * transpose(spread)), -1, 1);
  })(data));
}

Split split(const Value& x, const Value& y, double test_share, std::uint64_t seed) {
  if (x.shape().empty() || y.shape().empty() || x.shape()[0] != y.shape()[0]) {
    throw_error("split", "got the shapes {} and {}, but needs equally many rows", x.shape(), y.shape());
  }
  const Index rows = x.shape()[0];
  const Index held_out = test_share > 0 && test_share < 1 ? std::llround(test_share * static_cast<double>(rows)) : 0;
  if (held_out == 0 || held_out == rows) {
    throw_error("split", "a share of {} of {} rows leaves one side empty", test_share, rows);
  }
  const Value order = Random(seed).permutation(rows);
  const Value test = slice(order, 0, held_out);
  const Value train = slice(order, held_out, rows);
  return {take(x, train), take(y, train), take(x, test), take(y, test)};
}

Standardizer& Standardizer::fit(const Value& training_rows) {
  require_complete(training_rows, "Standardizer", "x");
  const std::vector<Value> moments = compile([](const Value& x) {
    const Value centre = x[0] + backflow::mean(x - x[0], 0);  // This is exact for a constant column.
    const Value low = min_of(x, 0);
    const Value high = max_of(x, 0);
    const Value for_constant = where(low == high, 1, max(abs(centre), 1));  // It keeps rounding errors as small.
    const Value deviation = stddev(x, 0);
    return std::vector{centre,
                       where(differ_by_rounding(low, high, x.dtype()) + (deviation == 0), for_constant, deviation)};
  })(stop_gradient(training_rows));
  mean = stop_gradient(moments[0]);
  scale = stop_gradient(moments[1]);
  ColumnNames named = get_columns(training_rows);
  columns = named.computed && named.names.size() == 1 ? std::vector<std::string>() : std::move(named.names);
  watched_.mark_as_changed();
  return *this;
}

void Standardizer::require_fit_for(const Value& x) const {
  if (is_tracing()) watched_.mark_as_traced();
  if (mean.is_null()) throw_error("Standardizer", "call fit on the training rows first");
  const Shape& row = mean.shape();
  const Shape& shape = x.shape();
  const bool has_such_rows = !shape.empty() && std::ranges::equal(row, std::span(shape).subspan(1));
  if (shape != row && !has_such_rows && !(row.empty() && shape.back() == 1)) {
    throw_error("Standardizer", "was fitted on rows of shape {}, but got the shape {}", row, shape);
  }
}

Value Standardizer::transform(const Value& x) const {
  require_fit_for(x);
  require_same_columns(columns, x, "Standardizer");
  return (x - mean) / scale;
}

Value Standardizer::inverse(const Value& standardized) const {
  require_fit_for(standardized);
  return standardized * scale + mean;
}

Value shaped_like(const Value& prediction, const Value& target) {
  const Shape& shape = prediction.shape();
  const bool spare_axis =
      shape.size() == target.shape().size() + 1 && shape.back() == 1 && prediction.size() == target.size();
  return spare_axis ? reshape(prediction, target.shape()) : prediction;
}

double rmse(const Value& prediction, const Value& target) {
  return std::sqrt(mse(astype(shaped_like(prediction, target), Dtype::f64), astype(target, Dtype::f64)).item());
}

double r_squared(const Value& prediction, const Value& target) {
  require_complete(target, "r_squared", "the target");
  const Value predicted = astype(shaped_like(prediction, target), Dtype::f64);
  if (predicted.shape() != target.shape() && !predicted.shape().empty()) {
    throw_error("r_squared", "got the shapes {} and {}, which must be equal", prediction.shape(), target.shape());
  }
  const Value observed = astype(target, Dtype::f64);
  const Value deviations = stddev(observed, 0, true);
  const std::vector<double> per_output = deviations.to_vector();
  if (const auto constant = std::ranges::find(per_output, 0); constant != per_output.end()) {
    throw_error("r_squared", "the target is constant in output {}, so there is no variance to explain",
                constant - per_output.begin());
  }
  return 1 - mean(square((predicted - observed) / deviations)).item();
}

double accuracy(const Value& logits, const Value& labels) {
  require_examples(logits, labels, "accuracy");
  const bool binary = logits.size() == labels.size();
  const Value guesses = binary ? reshape(logits, labels.shape()) > 0 : argmax(logits, -1);
  if (guesses.shape() != labels.shape()) {
    throw_error("accuracy", "got logits of shape {} and labels of shape {}", logits.shape(), labels.shape());
  }
  const Index classes = binary ? 2 : logits.shape().back();
  for (const double label : labels.to_vector()) {
    if (label < 0 || label >= static_cast<double>(classes) || label != std::floor(label)) {
      throw_error("accuracy", "the label {} is out of range for {} classes", label, classes);
    }
  }
  return mean(astype(guesses, Dtype::f64) == astype(labels, Dtype::f64)).item();
}

}  // namespace backflow
