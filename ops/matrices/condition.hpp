#pragma once

#include "factorize.hpp"

namespace backflow {

/// Whether a = l u is singular to working precision. l is that `triangle` of `lower`, u is the upper triangle of
/// `upper`, and `epsilon` is that of a's dtype. The criterion does not depend on the scales of a's rows and columns.
bool is_numerically_singular(const Block& lower, Triangle triangle, const Block& upper, double epsilon);

}  // namespace backflow
