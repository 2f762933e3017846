// Linear algebra on square matrices. One that is singular, or not positive definite, is an OutOfDomain error.
//   matrices     the ops and their derivatives
//   factorize    Cholesky, LU and triangular solves
//   condition    whether a factorized matrix is singular to working precision
#pragma once

#include "../../engine/node.hpp"

namespace backflow {

/// The lower triangular l with l lᵀ = a, for a symmetric, positive definite a.
Value cholesky(const Value& a);
/// The x with l x = b, where only the lower triangle of l is read. b is a vector or a matrix.
Value solve_lower(const Value& l, const Value& b);
/// The x with a x = b.
Value solve(const Value& a, const Value& b);
/// The logarithm of the determinant, which must be positive.
Value log_det(const Value& a);
Value diagonal(const Value& a);

}  // namespace backflow
