// Reductions of a whole tensor, or along one axis or several (-1 is the last). `sum` is in engine/primitive.
#pragma once

#include "../engine/node.hpp"

namespace backflow {

Value mean(const Value& x, const Axes& axes = {}, bool keep_dims = false);
Value max_of(const Value& x, const Axes& axes = {}, bool keep_dims = false);
Value min_of(const Value& x, const Axes& axes = {}, bool keep_dims = false);
/// It divides by n, not n - 1; so does stddev.
Value variance(const Value& x, const Axes& axes = {}, bool keep_dims = false);
Value stddev(const Value& x, const Axes& axes = {}, bool keep_dims = false);
/// The Euclidean norm.
Value norm(const Value& x, const Axes& axes = {}, bool keep_dims = false);
Value logsumexp(const Value& x, const Axes& axes = {}, bool keep_dims = false);

Value softmax(const Value& x, Index axis = -1);
Value log_softmax(const Value& x, Index axis = -1);
/// The index of the first maximum, or of the first NaN, in x's dtype.
Value argmax(const Value& x, Index axis = -1);

}  // namespace backflow
