// The backward pass: the chain rule, applied to each node in reverse topological order. When the pass reaches a node,
// all of its consumers have contributed, so its gradient is complete.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>

#include "differentiate.hpp"
#include "sort.hpp"
#include "support/floating_point.hpp"
#include "tracer.hpp"

namespace backflow {

/// A Subgraph selects the nodes to visit, with these members:
///   includes(x), has_inputs(x)          whether to visit x, and whether to continue to its inputs
///   has_one_owner(x), get_depth(x)   what the sort needs; the first may be false for any node
///   is_requested(x)                     whether the caller needs the gradient of x
///   can_apply_vjp                       false if the pass must stop at the first node without local derivatives
template <class Subgraph>
class BackwardPass {
 public:
  BackwardPass(const Node& output, const Subgraph& subgraph)
      : subgraph_(subgraph),
        sort_(subgraph.get_depth(output)),
        uses_doubles_(!context.grad_enabled && !context.tracer && !output.flags.is_placeholder) {
    // d(output)/d(output) = 1. Deferring it keeps a trace from multiplying captured data by constants.
    if (has_double(output)) {
      add_term(output, 1);
    } else {
      const Value one = make_gradient_leaf(1, output.dtype());
      add_value_term(output, output.flags.is_placeholder ? defer(one) : one);
    }
  }

  /// Appends d(output)/dx for each requested x, with its graph if `context.grad_enabled`. Returns false if it stopped
  /// early.
  bool run(ScratchVector<NodeGradient>& results) {
    const FloatingPointGuard floating_point;
    for (TopologicalSort::Entry next = sort_.pop(); next.node;) {
      const Node& y = *next.node;
      const double gradient = next.gradient;
      if (subgraph_.is_requested(y)) results.push_back({&y, gradient, has_double(y) ? Value() : get_result(y)});
      if (!subgraph_.has_inputs(y)) {
        next = sort_.pop();
      } else if (has_finite_terms(y, gradient)) [[likely]] {
        next = apply_local_derivatives(y, gradient);
      } else {
        if (!subgraph_.can_apply_vjp) return false;
        apply_vjp(y, gradient);
        next = sort_.pop();
      }
    }
    return true;
  }

 private:
  bool has_double(const Node& x) const { return uses_doubles_ && x.result.is_f64_scalar(); }

  [[gnu::always_inline]] void add_term(const Node& x, double term) {
    if (!subgraph_.includes(x)) return;
    if (subgraph_.has_one_owner(x)) return sort_.push_ready(x, term);
    sort_.push_shared(x, subgraph_.get_depth(x), term);
  }

  /// It is false if y has no local derivatives, or if its op's own rule for 0 × ∞ applies. The term for a constant does
  /// not matter, such as the exponent's in pow(-2, 3).
  bool has_finite_terms(const Node& y, double gradient) const {
    return uses_doubles_ && std::isfinite(gradient * y.local_derivatives[0]) &&
           (std::isfinite(gradient * y.local_derivatives[1]) || !subgraph_.includes(y.get_scalar_input(1)));
  }

  /// The chain rule on doubles. It returns the next node, which is usually the last input, without queueing that.
  [[gnu::always_inline]] TopologicalSort::Entry apply_local_derivatives(const Node& y, double gradient) {
    TopologicalSort::Entry last{&y.get_scalar_input(0), gradient * y.local_derivatives[0]};
    if (y.inputs.size() > 1) {
      add_term(*last.node, last.gradient);
      last = {&y.get_scalar_input(1), gradient * y.local_derivatives[1]};
    }
    if (subgraph_.includes(*last.node) && subgraph_.has_one_owner(*last.node)) return last;
    add_term(*last.node, last.gradient);
    return sort_.pop();
  }

  /// A null term represents zeros.
  void add_value_term(const Node& x, Value term) {
    if (!term.is_null() && !has_double(x)) accumulate_gradient(get_sum(x), std::exchange(term, {}));
    add_term(x, term.is_null() ? 0 : term.item());
  }

  /// The chain rule on Values, by the op's vector-Jacobian product.
  [[gnu::noinline]] void apply_vjp(const Node& y, double scalar_gradient) {
    ScratchVector<bool> required;
    for (const Value& x : y.inputs) required.push_back(subgraph_.includes(x.node()));
    Value gradient = has_double(y) ? make_gradient_leaf(scalar_gradient, Dtype::f64) : take_sum(y);
    InputGradients terms;
    if (!gradient.is_null() && std::ranges::contains(required, true)) {
      if (!y.op->traits.is_elementwise) gradient = fill_if_needed(gradient, y.shape(), y.dtype());
      if (!y.op->traits.selects_part) {
        terms = y.op->compute_vjp(Value(y), gradient, required);
      } else if (required[0]) {
        pending_parts_[&y.input(0)][y.op->name].push_back({Value(y), std::move(gradient)});
      }
    }
    for (int i = 0; i < y.inputs.size(); ++i) {
      if (required[i]) add_value_term(y.input(i), i < std::ssize(terms) ? std::move(terms[i]) : Value());
    }
  }

  Value& get_sum(const Node& x) {
    int& index = sum_indices_[x];
    if (index < 0) {
      index = sums_.size();
      sums_.push_back({});
    }
    return sums_[index];
  }

  /// The complete gradient of x, or null for zeros.
  Value take_sum(const Node& x) {
    Value sum = std::move(get_sum(x));
    if (const auto pending = pending_parts_.extract(&x)) {
      for (const auto& [name, parts] : pending.mapped())
        accumulate_gradient(sum, parts[0].part->op->compute_parts_vjp(Value(x), parts));
    }
    return sum;
  }

  /// The gradient of a requested node, in its shape.
  [[gnu::noinline]] Value get_result(const Node& x) {
    const Value sum = take_sum(x);
    Value result = fill_if_needed(sum.is_null() ? make_gradient_leaf(0, x.dtype()) : sum, x.shape(), x.dtype());
    if (subgraph_.has_inputs(x)) get_sum(x) = result;
    return result;
  }

  const Subgraph& subgraph_;
  TopologicalSort sort_;
  const bool uses_doubles_;
  ScratchVector<Value> sums_;  // The gradients that are not doubles. The sort carries zeros for their nodes.
  PointerIndexMap<Node> sum_indices_;
  std::map<const Node*, std::map<std::string_view, std::vector<PartGradient>>>
      pending_parts_;  // By tensor, then by op.
};

}  // namespace backflow
