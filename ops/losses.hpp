// Each loss gives the mean over its elements or rows.
#pragma once

#include "../engine/node.hpp"

namespace backflow {

/// The shapes must be equal, unless one is a scalar.
Value mse(const Value& prediction, const Value& target);
Value mae(const Value& prediction, const Value& target);
/// r²/2 for a residual within 1, or within `delta`, and linear beyond that.
Value huber(const Value& prediction, const Value& target);
Value huber(const Value& prediction, const Value& target, double delta);

/// Labels are probabilities, from 0 to 1, in the shape of the logits.
Value binary_cross_entropy(const Value& logits, const Value& labels);
/// The last axis of the logits holds the classes; the labels are 0-based class indices, in the shape of the other axes.
Value cross_entropy(const Value& logits, const Value& labels);

/// A new last axis, which holds 1 at the index of each label and 0 elsewhere.
Value one_hot(const Value& labels, Index classes);

}  // namespace backflow
