// The small passes, and what all passes share. No rewrite here may turn a NaN or an infinity into a number, as
// x - x = 0 would.
#include "passes.hpp"

#include <cmath>
#include <cstring>
#include <ranges>

namespace backflow {
namespace {

/// The number in a known scalar, else NaN.
double number_in(const Value& x) { return !x->flags.is_placeholder && x->size() == 1 ? x->result.at(0) : NAN; }

/// Scalars are left known, so that ops on them are computed now. Tensors are not, or the passes might make others of
/// the data's size.
Value as_constant(const Node& known) { return known.size() == 1 ? Value(known) : defer(Value(known)); }

Value simpler(const Value& value) {
  const Node& y = value.node();
  if (is_constant(y)) return as_constant(constant_in(y));
  if (y.inputs.empty()) return value;
  if (y.size() == 0) return defer(zeros(y.shape(), y.dtype()));
  const Value& a = value.inputs().front();
  const Value& b = value.inputs().back();
  if (y.shape() == a->shape() && get_view_offset(y) == 0) return a;
  if (is(y, arithmetic.multiply) || is(y, arithmetic.multiply_no_nan)) {
    if (number_in(a) == 1 && b->shape() == y.shape()) return b;
    if (number_in(b) == 1 && a->shape() == y.shape()) return a;
    if (is(y, arithmetic.multiply_no_nan) && (std::isnormal(number_in(a)) || std::isfinite(number_in(b)))) return a * b;
  }
  const Value own = get_primitive(y).simplify(y);
  return own.is_null() ? value : own;
}

/// The primitive for one of the core's ops, or a null value.
Value lower_builtin(const Node& y, std::span<const Value> inputs) {
  if (is(y, &builtin_add)) return inputs[0] + inputs[1];
  if (is(y, &builtin_sum)) return reshape_if_needed(sum(inputs[0]), y.shape());
  if (!is(y, &builtin_fill)) return {};
  const Value x = cast_if_needed(inputs[0], y.dtype());
  return broadcast_if_needed(x.size() == 1 ? reshape_if_needed(x, {}) : x, y.shape());
}

std::size_t scrambled(std::size_t x) { return (x ^ x >> 29) * 0x9E3779B97F4A7C15; }

std::size_t hash_of(const Node& y, std::span<const Value> inputs) {
  if (is_constant(y)) {
    // Data may be huge, and is seldom repeated in a copy: so beyond a size, only the very same memory is merged.
    const Tensor& numbers = constant_in(y).result;
    if (numbers.bytes() > 1 << 20) return scrambled(std::bit_cast<std::uintptr_t>(numbers.data()));
    return std::hash<std::string_view>()({static_cast<const char*>(numbers.data()), std::size_t(numbers.bytes())});
  }
  std::size_t hash = y.size();
  for (const Index attribute : y.op->get_attributes()) hash = scrambled(hash + attribute);
  for (const Value& x : inputs) hash += scrambled(std::bit_cast<std::uintptr_t>(&x.node()));  // Any order will do.
  return scrambled(hash + std::bit_cast<std::uintptr_t>(y.op->name));
}

/// Whether `known` is what y would be with these inputs.
bool is_same(const Node& known, const Node& y, std::span<const Value> inputs) {
  if (is_constant(y)) return alike(known, y);
  // Two ops of one type that have no key may still differ, as users' own ops do.
  if (!alike(known, y) || (known.op != y.op && y.op->get_attributes().empty())) return false;
  const bool commutes = is(y, arithmetic.add) || is(y, arithmetic.multiply);
  return std::ranges::equal(known.inputs, inputs, same_node) ||
         (commutes && same_node(known.inputs[0], inputs[1]) && same_node(known.inputs[1], inputs[0]));
}

/// Whether a NaN or an infinity in input k always shows in the result.
bool passes_on(const Node& y, int k) {
  if (is(y, arithmetic.divide) || is(y, arithmetic.multiply_no_nan)) return k == 0;
  return is(y, arithmetic.add) || is(y, arithmetic.subtract) || is(y, arithmetic.multiply) ||
         is(y, arithmetic.square) || is(y, arithmetic.negate);
}

}  // namespace

Roots expand(const Roots& roots, Math math) {
  const Graph graph = sort_unknowns(roots);
  bool changed = false;
  Roots checks;
  Roots expanded = rewrite(graph, [&](int i, std::span<const Value> inputs) {
    if (inputs.empty()) return graph.value(i);
    if (math == Math::fast && get_primitive(graph[i]).rewrite_traits.is_fallback) return checks.emplace_back(inputs[0]);
    if (Value lowered = lower_builtin(graph[i], inputs); !lowered.is_null()) return lowered;
    const Value definition = get_primitive(graph[i]).decompose(inputs);
    changed |= !definition.is_null();
    return definition.is_null() ? rebuilt(graph, i, inputs) : definition;
  });
  expanded.append_range(checks);
  return changed ? expand(expanded, math) : expanded;  // A definition may hold composite ops of its own.
}

Roots simplify(const Roots& roots) {
  const Graph graph = sort_unknowns(roots);
  return rewrite(graph, [&](int i, std::span<const Value> inputs) { return simpler(rebuilt(graph, i, inputs)); });
}

Roots merge(const Roots& roots) {
  const Graph graph = sort_unknowns(roots);
  struct Entry {
    const Node* node = nullptr;
    std::size_t hash = 0;
  };
  std::vector<Entry> table(std::bit_ceil(2U * graph.size()));  // With open addressing, a repeat makes no node at all.
  return rewrite(graph, [&](int i, std::span<const Value> inputs) {
    if (inputs.empty() && !is_constant(graph[i])) return graph.value(i);
    const std::size_t hash = hash_of(graph[i], inputs);
    for (std::size_t place = hash >> 32;; ++place) {
      Entry& entry = table[place & (table.size() - 1)];
      if (entry.node && entry.hash == hash && is_same(*entry.node, graph[i], inputs)) return Value(*entry.node);
      if (entry.node) continue;
      Value y = rebuilt(graph, i, inputs);
      entry = {&y.node(), hash};
      return y;
    }
  });
}

Roots fold(const Roots& roots) {
  const Graph graph = sort_unknowns(roots);
  const auto can_fold = [&](int i) {
    return !graph.inputs(i).empty() && get_primitive(graph[i]).rewrite_traits.is_foldable &&
           is_constant(graph[i].input(0));
  };
  if (std::ranges::none_of(std::views::iota(0, graph.size()), can_fold)) return roots;
  return rewrite(graph, [&](int i, std::span<const Value> inputs) {
    if (!can_fold(i)) return rebuilt(graph, i, inputs);
    return as_constant(detach(reapply_op(graph[i], std::array{Value(constant_in(graph[i].input(0)))})).node());
  });
}

/// The check is more graph: a sum of each tensor, which fuses like any other.
Roots finiteness_checks(const Roots& values, Math math) {
  const Graph graph = sort_unknowns(values);
  std::vector<bool> checked(graph.size());
  std::vector<bool> shows(graph.size());  // A bad number here shows in another node that is checked.
  for (const int root : graph.roots()) checked[root] = true;
  for (int i = graph.size() - 1; i >= 0; --i) {
    for (int k = 0; const int x : graph.inputs(i)) {
      if (passes_on(graph[i], k++) && (checked[i] || shows[i])) shows[x] = true;
    }
  }
  Roots checks;
  for (int i = 0; i < graph.size(); ++i) {
    if (!checked[i] || shows[i] || graph[i].size() == 0) continue;
    const Value x = graph.value(i);
    checks.push_back(x.size() == 1 ? x : sum(math == Math::exact ? x * 0 : x));
  }
  return checks;
}

Graph sort_unknowns(const Roots& roots) {
  return {roots, [](const Node& node) { return !is_constant(node); }};
}

bool alike(const Node& a, const Node& b) {
  if (!a.result.has_same_type(b.result) || is_constant(a) != is_constant(b)) return false;
  if (is_constant(a)) {
    const Tensor& p = constant_in(a).result;
    const Tensor& q = constant_in(b).result;
    return p.data() == q.data() || std::memcmp(p.data(), q.data(), p.bytes()) == 0;
  }
  return a.op->is_equivalent(*b.op);
}

std::vector<int> count_uses(const Graph& graph) {
  std::vector<int> uses(graph.size());
  for (const int root : graph.roots()) ++uses[root];
  for (int i = 0; i < graph.size(); ++i) {
    for (const int x : graph.inputs(i)) ++uses[x];
  }
  return uses;
}

std::vector<bool> find_sensitive(const Graph& graph) {
  std::vector<bool> sensitive(graph.size());
  for (int i = graph.size() - 1; i >= 0; --i) {
    for (int k = 0; const int x : graph.inputs(i)) {
      if ((get_primitive(graph[i]).rewrite_traits.sensitive_inputs >> k++ % 32 & 1) || sensitive[i])
        sensitive[x] = true;
    }
  }
  return sensitive;
}

Value rebuilt(const Graph& graph, int i, std::span<const Value> inputs) {
  const bool unchanged = inputs.empty() || std::ranges::equal(inputs, graph[i].inputs, same_node);
  return unchanged ? graph.value(i) : reapply_op(graph[i], inputs);
}

Roots rewrite(const Graph& graph, const std::function<Value(int, std::span<const Value>)>& replace) {
  std::vector<Value> replaced(graph.size());
  std::vector<Value> inputs;
  for (int i = 0; i < graph.size(); ++i) {
    inputs.clear();
    for (const int x : graph.inputs(i)) inputs.push_back(replaced[x]);
    replaced[i] = replace(i, inputs);
  }
  Roots roots;
  for (const int root : graph.roots()) roots.push_back(replaced[root]);
  return roots;
}

}  // namespace backflow
