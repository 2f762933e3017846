// Special functions that <cmath> lacks, or does not compute safely.
#pragma once

namespace backflow {

/// The derivative of lgamma of order `order` + 1.
double compute_polygamma(int order, double x);
double compute_lgamma(double x);
double compute_normal_cdf(double x);

}  // namespace backflow
