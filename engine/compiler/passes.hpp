// A pass takes the roots of a graph of placeholders, and returns those of one that does the same more cheaply.
#pragma once

#include <functional>

#include "../graph.hpp"
#include "../primitive/basic_ops.hpp"
#include "../primitive/broadcasting.hpp"
#include "../primitive/conversions.hpp"

namespace backflow {

using Roots = std::vector<Value>;

/// A fast-math program takes shortcuts that can go wrong at the edges, and its results count only if they are all
/// finite. An exact one takes none, and checks only what the recording demands.
enum class Math { fast, exact };

/// Replaces composite ops with their definitions. Under fast-math it drops fallbacks, and adds roots to check instead.
Roots expand(const Roots& roots, Math math);
/// Drops what changes nothing, such as names and products with 1.
Roots simplify(const Roots& roots);
/// Eliminates common subexpressions: nodes that do the same to the same inputs become one.
Roots merge(const Roots& roots);
/// Folds constants, for the ops that ask for it. It follows `merge`, so that no copy is made twice.
Roots fold(const Roots& roots);
/// Scalars of which one is not finite if any element of `values` is not. Under fast-math, also if a sum overflows.
Roots finiteness_checks(const Roots& values, Math math);
/// Turns the repeated work of a loop over scalars into tensor ops. `inputs` are the placeholders, in order.
Roots vectorize(const Roots& roots, const std::vector<Value>& inputs);
/// Moves scalar factors out of loops and sums, and treats `chain` as a product. It adds roots, scalars that are not
/// finite if that has changed the range.
Roots move_factors(const Roots& roots);
/// Pairs ops up into single instructions; those that round differently only under fast-math.
Roots fuse(const Roots& roots, Math math);

/// Two ops that only `fuse` makes: a·b, and the result that its input's instruction stores on the side.
bool is_dot(const Node& y);
bool is_companion(const Node& y);

// What follows is shared by the passes.

inline bool is(const Node& y, const Operation* op) { return y.op == op; }
inline bool is_product(const Node& y) {
  return is(y, arithmetic.multiply) || is(y, arithmetic.multiply_no_nan) || is(y, arithmetic.multiply_no_nan_both);
}

/// Whatever is known already is a constant, and its history is of no interest.
inline bool is_constant(const Node& node) { return !node.flags.is_placeholder || is_deferred(node); }
inline const Node& constant_in(const Node& node) { return node.flags.is_placeholder ? node.input(0) : node; }
Graph sort_unknowns(const Roots& roots);

inline bool same_node(const Value& a, const Value& b) { return &a.node() == &b.node(); }
/// Whether two nodes have the same op, attributes and shape, or are equal constants. Inputs are not compared.
bool alike(const Node& a, const Node& b);
/// How often each node is an input or a root.
std::vector<int> count_uses(const Graph& graph);
/// The nodes that lead to a comparison or the like, where the last bit or a NaN may change the outcome unseen.
std::vector<bool> find_sensitive(const Graph& graph);
/// Node i, with these inputs.
Value rebuilt(const Graph& graph, int i, std::span<const Value> inputs);

/// Replaces each node with `replace(i, the replacements of its inputs)`.
Roots rewrite(const Graph& graph, const std::function<Value(int i, std::span<const Value> inputs)>& replace);

}  // namespace backflow
