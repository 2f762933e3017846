#pragma once

#include "../node.hpp"

namespace backflow {

/// Throws if one of the `xs` is not in y's graph, but duplicates or overlaps a part of it. Each op call makes a new
/// node, so in `grad(x[0] * x[1], {x[0]})` the listed x[0] is not the one in the product, and its gradient would be 0.
void require_unreached_are_unrelated(const Value& y, std::span<const Value> xs, std::string_view caller);

}  // namespace backflow
