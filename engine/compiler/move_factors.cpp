// Each tensor is also kept as factor × rest, with a scalar factor. So sum(c·x·y) becomes c·sum(x·y), gradients come
// to share their products, and x / s divides once.
//
// Without its factors a product may overflow or underflow where the user's did not. So such a product is used only
// by sums, where an overflow shows as a sum that is not finite, and a harmful underflow as one that is tiny.
#include <cmath>

#include "../primitive/reduce.hpp"
#include "passes.hpp"

namespace backflow {
namespace {

bool is_moderate(double factor, Dtype dtype) {
  const double limit = dtype == Dtype::f64 ? 0x1p200 : 0x1p40;
  return 1 / limit < std::abs(factor) && std::abs(factor) < limit;
}

/// Its inputs are pairs of a factor and what that multiplies. It gives 0 if all are safe, and else NaN.
struct GuardFactors final : Primitive {
  constexpr GuardFactors() : Primitive("guard_factors", {.is_differentiable = false}) {}
  void run_kernel(const View& y, Views x) const override {
    bool safe = true;
    for (std::size_t k = 0; k < x.size(); k += 2) {
      const double factor = x[k].at(0);
      const double tiny = x[k].dtype == Dtype::f64 ? 0x1p-511 : 0x1p-63;
      // With a factor of at most 1, what underflows here would have done so as the user wrote it.
      safe &= is_moderate(factor, x[k].dtype) && (std::abs(factor) <= 1 || std::abs(x[k + 1].at(0)) >= tiny);
    }
    *y.elements<double>() = safe ? 0 : NAN;
  }
};

struct Scaled {
  Value rest{}, factor{};  // Either is null for 1.
  bool is_new = false;     // The rest is a product that the user did not write.
};

class FactorMover {
 public:
  explicit FactorMover(const Graph& graph) : graph_(graph), scaled_(graph.size()) {}

  Roots run() {
    const std::vector<bool> sensitive = find_sensitive(graph_);
    Roots roots = rewrite(graph_, [&](int i, std::span<const Value> inputs) {
      Value whole = sensitive[i] || inputs.empty() ? rebuilt(graph_, i, inputs) : rewritten(i, inputs);
      if (scaled_[i].rest.is_null()) scaled_[i] = {whole};
      return whole;
    });
    add_guards(roots);
    return roots;
  }

 private:
  /// If `user` is part of the program, then `factor` must be safe to multiply `sum` by, and that must be finite.
  struct Guard {
    Value user, factor, sum{};
    bool may_underflow = false;
  };

  Value rewritten(int i, std::span<const Value> inputs) {
    const Node& y = graph_[i];
    const Scaled& first = scaled_[graph_.inputs(i)[0]];
    if (get_op_as<Sum>(y) && y.shape().empty() && !first.factor.is_null()) {
      const Value total = sum(first.rest);
      guards_.push_back({total * first.factor, first.factor, total, first.is_new});
      return guards_.back().user;
    }
    if (y.size() > 1) scaled_[i] = factored(i, inputs);
    if (const auto& [rest, factor, is_new] = scaled_[i]; !rest.is_null() && !factor.is_null() && !is_new) {
      return !factor->flags.is_placeholder && factor.item() == 1 ? rest : rest * factor;
    }
    return is_product(y) ? inputs[0] * inputs[1] : rebuilt(graph_, i, inputs);
  }

  /// Node i as a factor and a rest, or nothing if its op allows no such thing.
  Scaled factored(int i, std::span<const Value> inputs) {
    const Node& y = graph_[i];
    if (!is_product(y) && !is(y, arithmetic.square) && !is(y, arithmetic.negate) && !is(y, arithmetic.divide)) {
      return {};
    }
    const Scaled a = operand(graph_.inputs(i).front(), inputs.front());
    const Scaled b = operand(graph_.inputs(i).back(), inputs.back());
    if (is(y, arithmetic.negate)) return {a.rest, a.factor.is_null() ? full({}, -1, y.dtype()) : -a.factor, a.is_new};
    if (is(y, arithmetic.divide)) {
      if (a.rest.is_null()) return {};
      if (b.rest.is_null()) return {a.rest, guarded(a.factor.is_null() ? 1 / b.factor : a.factor / b.factor), a.is_new};
      // A divisor keeps its factor, or its overflow would end in a harmless-looking 0.
      return a.factor.is_null() ? Scaled{} : Scaled{a.rest / inputs[1], a.factor, true};
    }
    if (a.factor.is_null() && b.factor.is_null()) return {};
    const Value factor = a.factor.is_null() ? b.factor : b.factor.is_null() ? a.factor : guarded(a.factor * b.factor);
    if (a.rest.is_null()) return {b.rest, factor, b.is_new};
    if (b.rest.is_null()) return {a.rest, factor, a.is_new};
    return {is(y, arithmetic.square) ? square(a.rest) : a.rest * b.rest, factor, true};
  }

  /// A scalar operand is all factor, unless it is a constant that could not pass the guard.
  Scaled operand(int x, const Value& whole) const {
    if (whole.size() != 1) return scaled_[x];
    return whole->flags.is_placeholder || is_moderate(whole.item(), whole.dtype()) ? Scaled{{}, whole} : Scaled{whole};
  }

  Value guarded(const Value& factor) {
    guards_.push_back({factor, factor});
    return factor;
  }

  void add_guards(Roots& roots) const {
    const Graph program = sort_unknowns(roots);
    PointerIndexMap<Node> used;
    for (int i = 0; i < program.size(); ++i) used[program[i]] = i;
    Roots checks;
    Roots pairs;
    for (const auto& [user, factor, total, may_underflow] : guards_) {
      if (used.find(user.node()) < 0) continue;
      if (!total.is_null()) checks.push_back(total);
      const double known = factor->flags.is_placeholder ? NAN : factor.item();
      if (is_moderate(known, factor.dtype()) && (!may_underflow || std::abs(known) <= 1)) continue;
      pairs.insert(pairs.end(), {factor, may_underflow ? total : Value(1)});
    }
    if (!pairs.empty()) checks.push_back(make_node(singleton<GuardFactors>, pairs, {}, Dtype::f64));
    roots.append_range(checks);
  }

  const Graph& graph_;
  std::vector<Scaled> scaled_;
  std::vector<Guard> guards_;
};

}  // namespace

Roots move_factors(const Roots& roots) { return FactorMover(sort_unknowns(roots)).run(); }

}  // namespace backflow
