#include "schedule.hpp"

#include <climits>
#include <tuple>

#include "../primitive/reduce.hpp"

namespace backflow {
namespace {

using Task = Schedule::Task;

/// The op's tiling rule, or Rows::whole if the tensors that it would split differ in their first axis. They can, since
/// an op's result may have a lower rank than its input, as the gradient of a broadcast has.
TilingRule get_valid_tiling_rule(const Node& y) {
  const TilingRule rule = get_primitive(y).get_tiling_rule(y);
  if (rule.kind == TilingRule::none) return rule;
  const Shape& tiled_shape = rule.kind == TilingRule::parallel ? y.shape() : y.input(0).shape();
  if (tiled_shape.empty() || (rule.kind == TilingRule::parallel && y.size() == 1)) return {};
  for (int k = 0; k < std::min(y.inputs.size(), 32); ++k) {
    const Shape& shape = y.input(k).shape();
    if ((rule.split >> k & 1) && (shape.empty() || shape[0] != tiled_shape[0])) return {};
  }
  return rule;
}

Task classify(const Graph& graph, const std::vector<Task>& tasks, int i) {
  const Node& y = graph[i];
  if (graph.inputs(i).empty() || y.size() == 0) return {.source = i};
  if (const Index offset = get_view_offset(y); offset >= 0) {
    const Task& viewed = tasks[graph.inputs(i)[0]];
    return {.source = viewed.source, .offset = viewed.offset + offset * get_element_size(y.dtype())};
  }
  const Primitive& op = get_primitive(y);
  if (op.get_elementwise_kernels() && y.size() == 1) return {.form = Form::scalar, .source = i};
  if (op.get_elementwise_kernels() || is_companion(y))
    return {Form::loop, get_elementwise_tiling(y), y.shape()[0], y.size(), i};

  const TilingRule rule = get_valid_tiling_rule(y);
  if (rule.kind == TilingRule::none) return {Form::call, rule, -1, 0, i};
  if (rule.kind == TilingRule::parallel && !rule.kernel) return {Form::call, rule, y.shape()[0], 0, i};
  const Index rows = y.input(0).shape()[0];
  if (rule.kernel) return {Form::loop, rule, rows, rows, i};
  return {is_dot(y) || is_full_sum(y) ? Form::loop : Form::call, rule, rows, y.input(0).size(), i};
}

/// Gives the nodes times: odd ones to those that work in groups, and even ones to the rest. A node may share its
/// input's group if it `joins` it. Everything starts as early as it can; then what is cheaper to compute than to
/// keep moves up to its first user. Only edges that are `seen` count.
std::vector<int> assign_times(const Graph& graph, const std::vector<Task>& tasks, auto grouped, auto joins, auto seen) {
  std::vector<int> time(graph.size());
  std::vector<int> latest(graph.size(), INT_MAX);
  const auto for_each_edge = [&](int i, auto visit) {
    for (int k = 0; k < std::ssize(graph.inputs(i)) && tasks[i].form != Form::none; ++k) {
      const int x = tasks[graph.inputs(i)[k]].source;
      if (tasks[x].form == Form::none || !seen(x, i)) continue;
      const bool must_wait = grouped(x) && !(grouped(i) && joins(x, i, k));
      visit(x, must_wait ? 1 : 0);
    }
  };
  for (int i = 0; i < graph.size(); ++i) {
    for_each_edge(i, [&](int x, int gap) { time[i] = std::max(time[i], time[x] + gap); });
    time[i] += (time[i] + grouped(i)) % 2;
  }
  for (int i = graph.size() - 1; i >= 0; --i) {
    const auto is_no_larger = [&](int x) { return graph[x].size() <= graph[i].size(); };
    const bool movable = tasks[i].rule.kind == TilingRule::parallel && !is_companion(graph[i]) &&
                         std::ranges::all_of(graph.inputs(i), is_no_larger);
    if (movable && latest[i] != INT_MAX) time[i] = latest[i] - (latest[i] + grouped(i)) % 2;
    for_each_edge(i, [&](int x, int gap) { latest[x] = std::min(latest[x], time[i] - gap); });
  }
  return time;
}

}  // namespace

Schedule::Schedule(const Graph& graph) {
  tasks.reserve(graph.size());
  for (int i = 0; i < graph.size(); ++i) {
    tasks.push_back(classify(graph, tasks, i));
    if (tasks[i].form != Form::none) order.push_back(i);
  }
  const auto has_rows = [&](int i) { return tasks[i].rows >= 0; };
  const auto shares_rows = [&](int x, int i, int k) {
    return tasks[x].rule.kind == TilingRule::parallel && splits(i, k) && tasks[x].rows == tasks[i].rows &&
           graph[x].size() == graph[i].input(k).size();
  };
  const std::vector<int> stage_time = assign_times(graph, tasks, has_rows, shares_rows, [](int, int) { return true; });
  const auto stage_key = [&](int i) { return std::pair(stage_time[i], tasks[i].rows); };

  const auto loops = [&](int i) { return tasks[i].form == Form::loop; };
  const auto shares_size = [&](int x, int i, int) { return tasks[x].size == tasks[i].size; };
  const auto share_stage = [&](int x, int i) { return stage_key(x) == stage_key(i); };
  const std::vector<int> step_time = assign_times(graph, tasks, loops, shares_size, share_stage);
  const auto step_key = [&](int i) {
    return std::tuple(stage_key(i), step_time[i], loops(i) ? tasks[i].size : i, graph[i].dtype());
  };

  if (!std::ranges::is_sorted(order, {}, step_key)) std::ranges::stable_sort(order, {}, step_key);
  for (int before = -1; const int& i : order) {
    if (before < 0 || stage_key(i) != stage_key(before)) stages.emplace_back();
    std::vector<Step>& steps = stages.back();
    if (before < 0 || step_key(i) != step_key(before)) steps.emplace_back(&i, 0);
    steps.back() = {steps.back().data(), &i + 1};
    tasks[i].stage = static_cast<int>(stages.size()) - 1;
    tasks[i].step = static_cast<int>(steps.size()) - 1;
    for (const int input : graph.inputs(i)) {
      Task& used = tasks[tasks[input].source];
      if (used.stage == tasks[i].stage) {
        used.last_step = tasks[i].step;
      } else {
        used.last_stage = tasks[i].stage;
      }
    }
    before = i;
  }
  for (const int root : graph.roots()) tasks[tasks[root].source].last_stage = INT_MAX;
}

}  // namespace backflow
