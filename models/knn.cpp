#include "knn.hpp"

#include <algorithm>
#include <cmath>
#include <nanoflann.hpp>
#include <numeric>

#include "../engine/primitive/basic_ops.hpp"
#include "../engine/support/thread_pool.hpp"
#include "../engine/support/throw_error.hpp"
#include "data/features.hpp"

namespace backflow {
namespace {

/// The points and the results, under the names that nanoflann calls.
struct Points {
  std::size_t kdtree_get_point_count() const { return numbers.size() / width; }
  double kdtree_get_pt(std::size_t i, std::size_t axis) const { return numbers[i * width + axis]; }
  bool kdtree_get_bbox(auto& /*box*/) const { return false; }

  std::vector<double> numbers;
  std::size_t width;
};

/// The rows, sorted so that equal ones are neighbours, with one point for each such group. A search would otherwise
/// have to visit every copy, to find the earliest.
struct Groups {
  Groups(const std::vector<double>& numbers, std::size_t width) : points{{}, width}, rows(numbers.size() / width) {
    const auto row = [&](std::size_t i) { return std::span(numbers).subspan(i * width, width); };
    std::ranges::iota(rows, 0);
    std::ranges::stable_sort(rows, std::ranges::lexicographical_compare, row);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (i > 0 && std::ranges::equal(row(rows[i]), row(rows[i - 1]))) continue;
      starts.push_back(i);
      points.numbers.append_range(row(rows[i]));
    }
    starts.push_back(rows.size());
  }

  Points points;
  std::vector<std::size_t> rows, starts{};
};

struct Nearest {
  using DistanceType = double;
  using IndexType = std::size_t;
  bool full() const { return heap.size() == k; }
  std::size_t size() const { return heap.size(); }
  void sort() {}
  /// It is a little more than the truth, so that the search also visits ties.
  double worstDist() const { return full() ? heap.front().first * (1 + 1e-12) + 1e-300 : INFINITY; }

  bool addPoint(double distance, std::size_t group) {
    for (std::size_t i = groups.starts[group]; i < groups.starts[group + 1]; ++i) {
      const std::pair candidate{distance, groups.rows[i]};
      if (full() && heap.front() < candidate) break;
      if (full()) {
        std::ranges::pop_heap(heap);
        heap.pop_back();
      }
      heap.push_back(candidate);
      std::ranges::push_heap(heap);
    }
    return true;
  }

  const Groups& groups;
  std::size_t k;
  std::vector<std::pair<double, std::size_t>> heap{};
};

}  // namespace

struct Knn::Fitted {
  Fitted(const Value& x, const Value& y)
      : features("Knn", x, y),
        groups(x.to_vector(), features.count),
        targets(y.to_vector()),
        tree(static_cast<int>(features.count), groups.points) {}

  Features features;
  Groups groups;
  std::vector<double> targets;
  nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<double, Points>, Points> tree;
};

Knn::Knn(Index k) : k_(k) {
  if (k < 1) throw_error("Knn", "k is {}, but must be at least 1", k);
}

Knn& Knn::fit(const Value& x, const Value& y) {
  auto fitted = std::make_shared<const Fitted>(x, y);
  if (y.size() < k_) throw_error("Knn", "k is {}, but there are only {} rows", k_, y.size());
  fitted_ = std::move(fitted);
  watched_.mark_as_changed();
  return *this;
}

Value Knn::predict(const Value& x) const {
  if (is_tracing()) watched_.mark_as_traced();
  const Shape shape = (fitted_ ? fitted_->features : Features()).predictions_for("Knn", x);
  const Index width = fitted_->features.count;
  const std::vector<double> queries = x.to_vector();
  std::vector<double> predictions(queries.size() / width);
  parallel_for(std::ssize(predictions), choose_thread_count(2e3 * static_cast<double>(queries.size())),
               [&](Index i, int) {
                 Nearest nearest{fitted_->groups, static_cast<std::size_t>(k_)};
                 fitted_->tree.findNeighbors(nearest, &queries[i * width], {});
                 if (!nearest.full()) throw_error("Knn", "the distances overflow; standardize the features");
                 std::ranges::sort(nearest.heap);
                 for (const auto& [distance, row] : nearest.heap) predictions[i] += fitted_->targets[row];
                 predictions[i] /= static_cast<double>(k_);
               });
  return astype(array(predictions, shape), x.dtype());
}

}  // namespace backflow
