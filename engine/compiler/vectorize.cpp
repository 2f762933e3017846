// A loop over scalars leaves many copies of one small graph. Nodes that are computed alike (the same kind) and used
// alike (the same role) become the lanes of one tensor op, and a long chain of additions becomes one running total.
#include <cmath>
#include <map>
#include <numeric>
#include <unordered_map>

#include "../primitive/slice_concat.hpp"
#include "passes.hpp"

namespace backflow {
namespace {

constexpr int fewest_lanes = 8, fewest_terms = 16, fewest_scalars = 100;

/// Adds up elements of its inputs. Where much cancels, it keeps to the user's order, so that it still does.
struct RunningTotal final : Primitive {
  struct Run {
    Index input, lane, count, sign;
  };
  explicit RunningTotal(std::vector<Run> runs)
      : Primitive("running_total", {.is_differentiable = false}), runs(std::move(runs)) {}

  void run_kernel(const View& y, Views x) const override {
    dispatch_dtype(y.dtype, [&]<class T>(T) {
      const auto [total, magnitude] = in_any_order<T>(x);
      const bool order_is_harmless = magnitude < 256 * std::abs(total) && 2 * magnitude < INFINITY;
      *y.elements<T>() = order_is_harmless ? total : in_order<T>(x);
    });
  }

  template <class T>
  T in_order(Views x) const {
    T total = T(-0.0);  // Adding to -0 changes nothing, not even the sign of 0.
    for (const auto& [input, lane, count, sign] : runs) {
      for (const T term : std::span(x[input].elements<T>() + lane, count)) total += static_cast<T>(sign) * term;
    }
    return total;
  }

  /// The sum, and that of the terms' sizes. Where little cancels, another order changes only the rounding.
  template <class T>
  std::pair<T, T> in_any_order(Views x) const {
    T total = 0;
    T magnitude = 0;
    for (const auto& [input, lane, count, sign] : runs) {
      const std::span terms(x[input].elements<T>() + lane, count);
      const auto size_of_term = [](T term) { return std::abs(term); };
      total += static_cast<T>(sign) * std::reduce(terms.begin(), terms.end());
      magnitude += std::transform_reduce(terms.begin(), terms.end(), T{0}, std::plus(), size_of_term);
    }
    return {total, magnitude};
  }

  std::vector<Run> runs;
};

/// Numbers the keys in the order in which they are first seen.
class Numbering {
 public:
  using Key = std::array<Index, 5>;
  explicit Numbering(int most) : slots_(std::bit_ceil(2U * most), -1) {}

  int operator()(const Key& key) {
    std::size_t hash = 0;
    for (const Index part : key) hash = (hash + part) * 0x9E3779B97F4A7C15;
    for (std::size_t place = hash >> 32;; ++place) {
      int& number = slots_[place & (slots_.size() - 1)];
      if (number < 0) {
        number = static_cast<int>(keys_.size());
        keys_.push_back(key);
      }
      if (keys_[number] == key) return number;
    }
  }

 private:
  std::vector<int> slots_;
  std::vector<Key> keys_;
};

class Vectorizer {
 public:
  explicit Vectorizer(const Graph& graph) : graph_(graph), nodes_(graph.size()) {}

  /// It returns no roots if it finds nothing to do.
  Roots run(const std::vector<Value>& inputs) {
    find_chains();
    find_kinds();
    find_roles();
    if (terms_.empty() && members_.empty()) return {};
    join_inputs(inputs);
    std::vector<int> order(graph_.size());
    std::ranges::iota(order, 0);
    std::ranges::stable_sort(order, {}, [&](int i) { return nodes_[i].depth; });
    for (const int i : order) emit(i);
    Roots roots;
    for (const int root : graph_.roots()) roots.push_back(scalar(root));
    return roots;
  }

 private:
  struct Info {
    int user = -1, position = 0;  // These are its first user, and which input of that it is.
    int head = -1;                // This is the last addition of the long chain that it is part of.
    int depth = 0, kind = 0, role = 0;
    int vector = -1;  // If it now lives in a tensor, this is which,
    Index lane = 0;   // and this is where.
    Value value{};
  };
  struct Term {
    int node, sign;
  };

  bool is_scalar_op(int i) const {
    return !graph_.inputs(i).empty() && graph_[i].shape().empty() && graph_[i].op->traits.is_elementwise;
  }
  bool is_addition(int i) const {
    return (is(graph_[i], arithmetic.add) || is(graph_[i], arithmetic.subtract)) && is_scalar_op(i);
  }
  bool may_be_lane(int i) const { return nodes_[i].head < 0 && is_scalar_op(i); }
  bool is_inner_link(int i) const { return nodes_[i].head >= 0 && nodes_[i].head != i; }

  /// In a chain, each addition takes the total so far and one term. A bracketed term such as (a - b) stays whole.
  void find_chains() {
    const std::vector<int> uses = count_uses(graph_);
    std::vector<int> length(graph_.size());
    const auto length_through = [&](int i, int k) {
      return uses[graph_.inputs(i)[k]] == 1 ? length[graph_.inputs(i)[k]] : 0;
    };
    const auto total_so_far = [&](int i) {
      return is(graph_[i], arithmetic.add) && length_through(i, 1) > length_through(i, 0) ? 1 : 0;
    };
    for (int i = 0; i < graph_.size(); ++i) {
      for (int k = 0; const int x : graph_.inputs(i)) {
        if (nodes_[x].user < 0) nodes_[x] = {.user = i, .position = k};
        ++k;
      }
      if (is_addition(i)) length[i] = 1 + length_through(i, total_so_far(i));
    }
    for (int head = graph_.size() - 1; head >= 0; --head) {
      if (nodes_[head].head >= 0 || length[head] < fewest_terms) continue;
      std::vector<Term>& terms = terms_[head];
      int link = head;
      for (int left = length[head]; left > 0; --left) {
        const int k = total_so_far(link);
        nodes_[link].head = head;
        terms.push_back({graph_.inputs(link)[1 - k], is(graph_[link], arithmetic.add) ? 1 : -1});
        link = graph_.inputs(link)[k];
      }
      terms.push_back({link, 1});
      std::ranges::reverse(terms);
    }
  }

  /// Nodes of one kind have one depth, so none of them depends on another.
  void find_kinds() {
    Numbering kinds(graph_.size());
    for (int i = 0; i < graph_.size(); ++i) {
      Info& node = nodes_[i];
      for (const int x : graph_.inputs(i)) {
        node.depth = std::max(node.depth, nodes_[x].depth + (is_inner_link(i) ? 0 : 1));
      }
      if (is_inner_link(i)) continue;
      const Index dtype = std::to_underlying(graph_[i].dtype());
      Numbering::Key key{graph_[i].flags.is_placeholder, dtype, node.depth, -1, -1};
      if (may_be_lane(i) && graph_.inputs(i).size() <= 3) {
        key = {reinterpret_cast<Index>(graph_[i].op), dtype, -1, -1, -1};
        std::ranges::transform(graph_.inputs(i), key.begin() + 2, [&](int x) { return nodes_[x].kind; });
      } else if (may_be_lane(i)) {
        key.back() = i;  // With more inputs than a key holds, it stays alone.
      }
      node.kind = kinds(key);
    }
  }

  void find_roles() {
    Numbering roles(graph_.size());
    std::vector<int> sizes(graph_.size());
    for (int i = graph_.size() - 1; i >= 0; --i) {
      Info& node = nodes_[i];
      if (graph_.inputs(i).empty()) continue;
      if (is_inner_link(i)) {
        node.role = nodes_[node.head].role;
        continue;
      }
      const bool is_term = node.user >= 0 && nodes_[node.user].head >= 0;
      node.role = roles({node.kind, node.user < 0 ? -1 : nodes_[node.user].role, is_term ? 0 : node.position});
      if (may_be_lane(i)) ++sizes[node.role];
    }
    if (std::ranges::max(sizes) < fewest_lanes) return;
    adopt_stragglers(sizes);
    for (int i = 0; i < graph_.size(); ++i) {
      if (sizes[nodes_[i].role] >= fewest_lanes && may_be_lane(i)) members_[nodes_[i].role].push_back(i);
    }
  }

  /// A loop's first and last rounds are used unlike the others. Where they apply one function to the lanes of one
  /// vector, they can still go with the rest.
  void adopt_stragglers(const std::vector<int>& sizes) {
    std::map<std::pair<int, int>, int>
        roles;  // The key is a kind, and the role of the only input that is not constant.
    const auto is_unknown = [&](int x) { return graph_[x].flags.is_placeholder; };
    for (const bool adopting : {false, true}) {
      for (int i = 0; i < graph_.size(); ++i) {
        Info& node = nodes_[i];
        if ((sizes[node.role] < fewest_lanes) != adopting || !may_be_lane(i)) continue;
        if (std::ranges::count_if(graph_.inputs(i), is_unknown) != 1) continue;
        const int x = *std::ranges::find_if(graph_.inputs(i), is_unknown);
        if (!is_scalar_op(x)) continue;
        const std::pair key{node.kind, nodes_[x].role};
        if (!adopting) roles.try_emplace(key, node.role);
        if (const auto found = roles.find(key); adopting && found != roles.end()) node.role = found->second;
      }
    }
  }

  int add_vector(Value vector) {
    vectors_.push_back(std::move(vector));
    return static_cast<int>(vectors_.size()) - 1;
  }

  void live_in(const Value& vector, std::span<const int> lanes) {
    const int index = add_vector(vector);
    for (Index lane = 0; const int i : lanes) {
      nodes_[i].vector = index;
      nodes_[i].lane = lane++;
    }
  }

  /// Scalar parameters lie side by side in the order of their making, which is how loops tend to go through them.
  void join_inputs(const std::vector<Value>& inputs) {
    PointerIndexMap<Node> places;
    for (int i = 0; i < graph_.size(); ++i) {
      if (graph_.inputs(i).empty() && !is_constant(graph_[i])) places[graph_[i]] = i;
    }
    for (const Dtype dtype : {Dtype::f64, Dtype::f32}) {
      std::vector<Value> scalars;
      std::vector<int> lanes;
      for (const Value& x : inputs) {
        if (x.dtype() != dtype || !x.shape().empty() || places.find(x.node()) < 0) continue;
        scalars.push_back(x);
        lanes.push_back(places.find(x.node()));
      }
      if (scalars.size() > 1) live_in(concat_unchecked(scalars, 0, {std::ssize(scalars)}), lanes);
    }
  }

  void emit(int i) {
    Info& node = nodes_[i];
    if (node.head == i) emit_total(i);
    if (node.head >= 0) return;
    if (is_scalar_op(i) && (node.vector >= 0 || !node.value.is_null())) return;
    if (is_scalar_op(i) && members_.contains(node.role)) return emit_lanes(members_[node.role]);
    std::vector<Value> inputs;
    for (const int x : graph_.inputs(i)) inputs.push_back(scalar(x));
    node.value = rebuilt(graph_, i, inputs);
    const Node& y = graph_[i];
    if (inputs.empty() || !y.shape().empty() || y.input(0).size() == 1 || get_view_offset(y) < 0) return;
    Info& source = nodes_[graph_.inputs(i)[0]];  // This is x[i], and so a lane of x.
    if (source.vector < 0) source.vector = add_vector(source.value);
    node.vector = source.vector;
    node.lane = get_view_offset(y);
  }

  void emit_lanes(std::vector<int>& members) {
    const auto leading_operand = [&](int i) {  // Keeping to its order spares it any shuffling.
      std::pair<int, Index> latest{-1, 0};
      for (const int x : graph_.inputs(i)) latest = std::max(latest, {nodes_[x].vector, nodes_[x].lane});
      return latest;
    };
    std::ranges::stable_sort(members, {}, leading_operand);
    const Node& first = graph_[members[0]];
    std::vector<Value> operands;
    std::vector<int> column(members.size());
    for (int k = 0; k < first.inputs.size(); ++k) {
      std::ranges::transform(members, column.begin(), [&](int i) { return graph_.inputs(i)[k]; });
      operands.push_back(together(column));
    }
    if (std::ranges::all_of(operands, [](const Value& x) { return x.shape().empty(); })) {
      const Value same = reapply_op(first, operands);
      for (const int i : members) nodes_[i].value = same;
    } else {
      live_in(make_node(*first.op, operands, {std::ssize(members)}, first.dtype()), members);
    }
  }

  void emit_total(int head) {
    std::vector<Value> inputs;
    PointerIndexMap<Node> places;
    std::vector<RunningTotal::Run> runs;
    for (const auto& [x, sign] : terms_[head]) {
      const bool is_lane = nodes_[x].vector >= 0;
      const Value& source = is_lane ? vectors_[nodes_[x].vector] : scalar(x);
      int& input = places[source.node()];
      if (input < 0) input = static_cast<int>(inputs.size());
      if (input == std::ssize(inputs)) inputs.push_back(source);
      const Index lane = is_lane ? nodes_[x].lane : 0;
      RunningTotal::Run* last = runs.empty() ? nullptr : &runs.back();
      if (last && last->input == input && last->sign == sign && last->lane + last->count == lane) {
        ++last->count;
      } else {
        runs.push_back({input, lane, 1, sign});
      }
    }
    nodes_[head].value = make_node(make_op<RunningTotal>(std::move(runs)), inputs, {}, graph_[head].dtype());
  }

  const Value& scalar(int i) {
    Info& node = nodes_[i];
    if (node.value.is_null()) node.value = lanes_of(node, {});
    return node.value;
  }

  Value lanes_of(const Info& first, const Shape& shape) const {
    const Value& all = vectors_[first.vector];
    return shape == all.shape() ? all : slice_unchecked(all, 0, first.lane, shape);
  }

  /// These scalars as a vector, or as one scalar if they are all the same.
  Value together(const std::vector<int>& column) {
    const Info& first = nodes_[column[0]];
    const auto all = [&](auto holds) { return std::ranges::all_of(column, [&](int i) { return holds(nodes_[i]); }); };
    const auto as_vector = [&](auto number_of) {
      std::vector<double> numbers;
      for (const int i : column) numbers.push_back(number_of(nodes_[i]));
      return array(numbers);
    };
    if (all([](const Info& node) { return !node.value.is_null() && !node.value->flags.is_placeholder; })) {
      if (all([&](const Info& node) { return alike(node.value.node(), first.value.node()); })) return first.value;
      return defer(cast_if_needed(as_vector([](const Info& node) { return node.value.item(); }), first.value.dtype()));
    }
    const auto is_first = [&](const Info& node) {
      if (node.vector != first.vector) return false;
      return node.vector < 0 ? same_node(node.value, first.value) : node.lane == first.lane;
    };
    if (all(is_first)) return scalar(column[0]);

    const std::vector<Value> runs = runs_in(column);
    if (runs.size() == 1) return runs[0];
    if (runs.size() > 2 && first.vector >= 0 && all([&](const Info& node) { return node.vector == first.vector; })) {
      const Value lanes = as_vector([](const Info& node) { return static_cast<double>(node.lane); });
      return take(vectors_[first.vector], defer(lanes));
    }
    return concat_unchecked(runs, 0, {std::ssize(column)});
  }

  /// The column, cut into runs of lanes that are neighbours already.
  std::vector<Value> runs_in(const std::vector<int>& column) {
    std::vector<Value> runs;
    for (Index start = 0; start < std::ssize(column);) {
      const Info& first = nodes_[column[start]];
      const auto follows = [&](Index step) {
        const Info& node = nodes_[column[start + step]];
        return first.vector >= 0 && node.vector == first.vector && node.lane == first.lane + step;
      };
      Index length = 1;
      while (start + length < std::ssize(column) && follows(length)) ++length;
      runs.push_back(length == 1 ? scalar(column[start]) : lanes_of(first, {length}));
      start += length;
    }
    return runs;
  }

  const Graph& graph_;
  std::vector<Info> nodes_;
  std::unordered_map<int, std::vector<Term>> terms_;   // Each head has these, in order.
  std::unordered_map<int, std::vector<int>> members_;  // Each role that has enough members has these.
  std::vector<Value> vectors_;
};

}  // namespace

Roots vectorize(const Roots& roots, const std::vector<Value>& inputs) {
  const Graph graph = sort_unknowns(roots);
  int scalars = 0;
  for (int i = 0; i < graph.size(); ++i) scalars += graph[i].shape().empty() && !graph.inputs(i).empty();
  if (scalars < fewest_scalars) return roots;
  const Roots vectorized = Vectorizer(graph).run(inputs);
  return vectorized.empty() ? roots : vectorized;
}

}  // namespace backflow
