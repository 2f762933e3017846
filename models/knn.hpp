#pragma once

#include <memory>

#include "../engine/node.hpp"
#include "../engine/support/watched.hpp"

namespace backflow {

/// Predicts the mean y of the k rows nearest to x, by Euclidean distance. Ties go to the earlier row.
class Knn {
 public:
  explicit Knn(Index k);

  /// x is [rows] for one feature, or [rows, features].
  Knn& fit(const Value& x, const Value& y);
  Value predict(const Value& x) const;

 private:
  struct Fitted;
  Index k_;
  std::shared_ptr<const Fitted> fitted_;
  Watched watched_;
};

}  // namespace backflow
