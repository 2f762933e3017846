// Pairs of ops that one instruction can do: a product and a sum, or companions such as tanh and its slope.
#include <map>

#include "../kernels/instruction.hpp"
#include "../primitive/reduce.hpp"
#include "passes.hpp"

namespace backflow {
namespace {

/// These two are only ever instructions in a loop, and so need no kernels.
struct Dot final : Primitive {
  constexpr Dot() : Primitive("dot", {.is_differentiable = false}) {}
  TilingRule get_tiling_rule(const Node& /*y*/) const override { return {TilingRule::reduction, 0b11}; }
};
struct Companion final : Primitive {
  constexpr Companion() : Primitive("companion", {.is_differentiable = false}) {}
};

class Fuser {
 public:
  Fuser(const Graph& graph, Math math)
      : graph_(graph), math_(math), uses_(count_uses(graph)), sensitive_(find_sensitive(graph)) {
    for (int i = 0; i < graph.size(); ++i) {
      if (const std::string_view other = companion_of(i); !other.empty()) {
        pairs_.insert({{graph.inputs(i)[0], other}, {i}});
      }
    }
  }

  Value fused(int i, std::span<const Value> inputs) {
    if (inputs.empty()) return graph_.value(i);
    Value y = paired(i, inputs);
    if (y.is_null()) y = absorbed(i, inputs);
    if (y.is_null() && math_ == Math::fast && !sensitive_[i]) y = contracted(i, inputs);
    return y.is_null() ? rebuilt(graph_, i, inputs) : y;
  }

 private:
  struct Pair {
    int first;
    Value made{};
  };

  bool is_unary_loop(int i) const {
    return graph_.inputs(i).size() == 1 && graph_[i].size() > 1 && get_primitive(graph_[i]).get_elementwise_kernels();
  }
  std::string_view companion_of(int i) const {
    return is_unary_loop(i) ? get_primitive(graph_[i]).get_elementwise_kernels()->companion : "";
  }
  bool is_only_user(int i, int input) const { return uses_[graph_.inputs(i)[input]] == 1; }

  /// Whichever of two companions comes first makes the one instruction for both.
  Value paired(int i, std::span<const Value> inputs) {
    if (!is_unary_loop(i)) return {};
    const auto first_of = [&](Pair& pair) {
      if (pair.made.is_null()) pair.made = rebuilt(graph_, pair.first, inputs);
      return pair.made;
    };
    const int x = graph_.inputs(i)[0];
    if (const auto pair = pairs_.find({x, graph_[i].op->name}); pair != pairs_.end()) {
      const Value first = first_of(pair->second);
      return make_node(singleton<Companion>, {&first, 1}, first.shape(), first.dtype());
    }
    const auto pair = pairs_.find({x, companion_of(i)});
    return pair == pairs_.end() ? Value() : first_of(pair->second);
  }

  /// A matrix product can add a layer's bias, or multiply by its slopes, while its results are still in registers.
  Value absorbed(int i, std::span<const Value> inputs) const {
    for (int k = 0; k < 2 && inputs.size() == 2 && graph_[i].size() > 1; ++k) {
      const Node& x = inputs[k].node();
      const Node& other = inputs[1 - k].node();
      if (is_constant(x) || x.shape() != other.shape() || !is_only_user(i, k)) continue;
      const Broadcast* stretched = get_op_as<Broadcast>(other);
      const bool is_row = stretched && stretched->axes.first == 0 && stretched->axes.last + 1 == std::ssize(x.shape());
      Value y;
      if (is(graph_[i], arithmetic.add) && is_row)
        y = get_primitive(x).fuse_epilogue(x, Epilogue::bias, other.inputs[0]);
      if (is(graph_[i], arithmetic.multiply)) y = get_primitive(x).fuse_epilogue(x, Epilogue::factor, inputs[1 - k]);
      if (!y.is_null()) return y;
    }
    return {};
  }

  /// Node i with a product that only it uses taken in, or nothing.
  Value contracted(int i, std::span<const Value> inputs) const {
    const Node& y = graph_[i];
    const auto multiplies = [](const Value& x) {
      return is(x.node(), arithmetic.multiply) || is(x.node(), arithmetic.square);
    };
    const bool subtracts = is(y, arithmetic.subtract);
    // Rounding only one of two equal products would leave a difference where the user's cancels exactly.
    if (subtracts && multiplies(inputs[0]) && multiplies(inputs[1])) return {};
    for (int k = static_cast<int>(inputs.size()) - 1; k >= 0; --k) {
      const Value& x = inputs[k];
      if (!x->flags.is_placeholder || !multiplies(x) || !is_only_user(i, k)) continue;
      const Value& a = x.inputs().front();
      const Value& b = x.inputs().back();
      if (is_full_sum(y) && a->size() > 1 && b->size() > 1) {
        return make_node(singleton<Dot>, std::array{a, b}, y.shape(), y.dtype());
      }
      const bool fits = x->size() == y.size() && (is(x.node(), arithmetic.multiply) || y.size() == 1);
      if (!fits || (!subtracts && !is(y, arithmetic.add))) continue;
      const Operation* op = arithmetic.multiply_add;
      if (subtracts) op = k == 0 ? arithmetic.multiply_subtract : arithmetic.subtract_product;
      return make_node(*op, std::array{a, b, inputs[1 - k]}, y.shape(), y.dtype());
    }
    return {};
  }

  const Graph& graph_;
  Math math_;
  std::vector<int> uses_;
  std::vector<bool> sensitive_;
  std::map<std::pair<int, std::string_view>, Pair> pairs_;  // The key is the input, and the second companion's name.
};

}  // namespace

bool is_dot(const Node& y) { return is(y, &singleton<Dot>); }
bool is_companion(const Node& y) { return is(y, &singleton<Companion>); }

Roots fuse(const Roots& roots, Math math) {
  const Graph graph = sort_unknowns(roots);
  Fuser fuser(graph, math);
  return rewrite(graph, [&](int i, std::span<const Value> inputs) { return fuser.fused(i, inputs); });
}

}  // namespace backflow
