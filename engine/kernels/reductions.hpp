// Reductions over a range of axes, and the broadcast that reverses them.
#pragma once

#include "../tensor/view.hpp"

namespace backflow {

/// The order of the additions depends on the shape alone. Long f32 sums accumulate in f64.
void reduce_sum(const View& y, const View& x, AxisRange axes);
/// It propagates NaN.
void reduce_max(const View& y, const View& x, AxisRange axes);
/// Repeats x along these axes of y.
void broadcast_elements(const View& y, const View& x, AxisRange axes);

/// Adds each element of `partial_sums` to its element of `totals`.
void add_to_totals(const View& partial_sums, double* totals);

}  // namespace backflow
