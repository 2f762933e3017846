#include "lay_out.hpp"

#include <climits>
#include <numeric>

#include "../primitive/slice_concat.hpp"

namespace backflow {
namespace {

class ProgramBuilder {
 public:
  ProgramBuilder(const Graph& graph, const Recording& recording)
      : graph_(graph),
        schedule_(graph),
        layout_{graph, schedule_, std::vector<Address>(graph.size())},
        freed_after_(schedule_.stages.size()),
        is_filled_(graph.size()) {
    program_.bases.resize(Address::others);
    place_inputs(recording);
    for (const int root : graph.roots()) {
      if (graph[root].size() != 1) home(root) = new_base();
    }
    find_filled_concats();
    for (const auto& steps : schedule_.stages) add_stage(steps);
    const std::size_t outputs = recording.outputs.size();
    for (const int root : graph.roots().first(outputs)) {
      program_.outputs.push_back(layout_.address(root));
      program_.footprint += 2 * graph[root].result.bytes();
    }
    for (const int root : graph.roots().subspan(outputs)) {
      program_.checks.emplace_back(layout_.address(root), graph[root].dtype());
    }
    program_.shared_bytes = shared_.size();
    program_.footprint +=
        program_.shared_bytes + program_.scratch_bytes + program_.partial_bytes + Index{500} * graph.size();
  }

  Program take() { return std::move(program_); }

 private:
  Address& home(int i) { return layout_.homes[schedule_.tasks[i].source]; }

  Address new_base(void* data = nullptr) {
    program_.bases.push_back(data);
    return {static_cast<int>(program_.bases.size()) - 1};
  }

  /// Scalar inputs are copied side by side, by type, in the order in which `vectorize` joins them.
  void place_inputs(const Recording& recording) {
    PointerIndexMap<Node> places;
    for (int i = 0; i < graph_.size(); ++i) {
      if (is_constant(graph_[i])) {
        home(i) = new_base(program_.constants.emplace_back(constant_in(graph_[i]))->result.data());
      } else if (graph_.inputs(i).empty()) {
        places[graph_[i]] = i;
        if (graph_[i].size() != 1) home(i) = new_base();
      }
    }
    std::array<std::vector<int>, 4> groups;
    for (const Port& input : recording.inputs) {
      const int i = places.find(input.node.node());
      if (i < 0 || graph_[i].size() != 1) continue;
      groups[2 * std::to_underlying(graph_[i].dtype()) + !graph_[i].shape().empty()].push_back(i);
    }
    for (const std::vector<int>& group : groups) {
      for (const int i : group) home(i) = shared_.take_number(graph_[i].dtype());
    }
    for (const Port& input : recording.inputs) {
      const int i = places.find(input.node.node());
      program_.inputs.push_back(i < 0 ? Address{} : home(i));
    }
  }

  /// A concat of inputs that lie side by side already has nothing left to do.
  void find_filled_concats() {
    for (int i = 0; i < graph_.size(); ++i) {
      const Concat* concat = graph_.inputs(i).empty() ? nullptr : get_op_as<Concat>(graph_[i]);
      if (!concat || !concat->is_partition || concat->axis != 0 || home(i).exists()) continue;
      if (!std::ranges::is_sorted(concat->begins)) continue;
      const Address first = layout_.address(graph_.inputs(i)[0]);
      Index next = first.offset;
      const auto follows = [&](int x) {
        const Index expected = std::exchange(next, next + graph_[x].result.bytes());
        return graph_.inputs(x).empty() && home(x).base == Address::shared && home(x).offset == expected;
      };
      is_filled_[i] = std::ranges::all_of(graph_.inputs(i), follows);
      if (is_filled_[i]) home(i) = first;
    }
  }

  /// Chunks that fit in the cache, but with enough rows to pay for what each reads or writes whole, such as weights.
  void choose_chunks(std::span<const Schedule::Step> steps, Stage& stage) const {
    Index widest = 1;       // This counts the bytes of a row,
    Index widest_made = 1;  // and this does so for the stage's own results.
    Index largest_whole = 0;
    // A loop loads and stores whole blocks. If other threads write what follows, a chunk must end on a block's end.
    Index granule = 1;
    Index full_blocks = 1;
    for (const int& i : std::span(steps.front().data(), steps.back().data() + steps.back().size())) {
      const Schedule::Task& task = schedule_.tasks[i];
      const Node& y = graph_[i];
      Index touched = 0;
      const auto consider = [&](const Node& node, bool by_rows) {
        if (by_rows) widest = std::max(widest, node.result.bytes() / stage.rows);
        if (!by_rows) largest_whole = std::max(largest_whole, node.size());
        touched = std::max(touched, node.size());
      };
      if (task.rule.kind == TilingRule::parallel) widest_made = std::max(widest_made, y.result.bytes() / stage.rows);
      consider(y, task.rule.kind == TilingRule::parallel);
      for (int k = 0; k < y.inputs.size(); ++k) consider(y.input(k), schedule_.splits(i, k));
      const bool is_light = get_primitive(y).get_elementwise_kernels() && y.inputs.size() > 1;
      stage.work += std::max(task.rule.work, static_cast<double>(touched) * (is_light ? 0.5 : 2));
      if (task.form != Form::loop) continue;
      const Index block = get_kernel_table(y.dtype()).block_size;
      const Index rows_of_whole_blocks = block / std::gcd(block, task.size / stage.rows);
      full_blocks = std::max(full_blocks, rows_of_whole_blocks);
      const auto is_written_to_shared_memory = [&](int x) {
        const Schedule::Task& producer = schedule_.tasks[schedule_.tasks[x].source];
        return producer.stage == task.stage && producer.rule.kind == TilingRule::parallel && producer.last_stage >= 0;
      };
      if (is_written_to_shared_memory(i) || std::ranges::any_of(graph_.inputs(i), is_written_to_shared_memory)) {
        granule = std::max(granule, rows_of_whole_blocks);
      }
    }
    const Index fitting = std::min((128 << 10) / widest, ((steps.size() == 1 ? 128 : 32) << 10) / widest_made);
    const Index paying = std::min({largest_whole / 16, 16 * largest_whole / widest, Index{512}});
    const Index wanted = std::max({fitting, paying, Index{1}});
    if (2 * wanted >= full_blocks) granule = full_blocks;
    const Index chunks = (stage.rows + wanted / 2) / wanted;
    if (chunks < 2) return;
    const Index chunk = ((stage.rows + chunks - 1) / chunks + granule - 1) / granule * granule;
    if (chunk < stage.rows) stage.chunk = chunk;
  }

  void add_stage(std::span<const Schedule::Step> steps) {
    const Schedule::Task& first = schedule_.tasks[steps[0][0]];
    Stage stage{.rows = first.rows};
    if (stage.rows > 1) choose_chunks(steps, stage);
    layout_.chunked = stage.chunk > 0;
    layout_.scratch = Arena(Address::scratch);
    const auto chunk_bytes = [&](int i) {
      return layout_.chunked ? graph_[i].result.bytes() / stage.rows * stage.chunk : graph_[i].result.bytes();
    };
    Arena partials(Address::partials);
    std::multimap<int, int> scratch_by_last_step;
    std::vector<int> totals;
    stage.steps.reserve(steps.size());
    for (int s = 0; s < std::ssize(steps); ++s) {
      for (const int i : steps[s]) {
        const Schedule::Task& task = schedule_.tasks[i];
        if (!home(i).exists() && (task.last_stage >= 0 || graph_[i].size() == 1)) keep_in_shared(i);
        if (!home(i).exists() && task.last_step > s) {
          home(i) = layout_.scratch.take(chunk_bytes(i));
          scratch_by_last_step.emplace(task.last_step, i);
        }
        if (layout_.chunked && task.rule.kind == TilingRule::reduction) {
          const Address part = partials.take_for(graph_[i]);
          stage.totals.push_back({part.offset, graph_[i].size(), graph_[i].dtype(), std::exchange(home(i), part)});
          totals.push_back(i);
        }
      }
      add_step(steps[s], stage);
      while (const auto done = scratch_by_last_step.extract(s)) {
        layout_.scratch.give_back(home(done.mapped()), chunk_bytes(done.mapped()));
      }
    }
    for (std::size_t j = 0; j < totals.size(); ++j) home(totals[j]) = stage.totals[j].result;
    for (const int i : freed_after_[first.stage]) shared_.give_back(home(i), graph_[i].result.bytes());
    stage.partial_bytes = partials.size() + buffer_alignment;
    finish_stage(std::move(stage));
  }

  void keep_in_shared(int i) {
    home(i) = shared_.take_for(graph_[i]);
    const int last = schedule_.tasks[i].last_stage;
    if (graph_[i].size() > 1 && last != INT_MAX) freed_after_[last].push_back(i);
  }

  void finish_stage(Stage stage) {
    if (stage.chunk > 0) {
      const Index chunks = (stage.rows - 1) / stage.chunk + 1;
      stage.wave = std::min(chunks, std::max<Index>((512 << 10) / stage.partial_bytes, 8));
    }
    program_.partial_bytes = std::max(program_.partial_bytes, stage.wave * stage.partial_bytes);
    program_.scratch_bytes = std::max(program_.scratch_bytes, layout_.scratch.size());
    if (stage.chunk > 0 || program_.stages.empty() || program_.stages.back().chunk > 0) {
      program_.stages.push_back(std::move(stage));
    } else {  // With no chunks, there is nothing to keep two stages apart.
      std::ranges::move(stage.steps, std::back_inserter(program_.stages.back().steps));
    }
  }

  void add_step(Schedule::Step nodes, Stage& stage) {
    const int i = nodes[0];
    const Node& y = graph_[i];
    const Schedule::Task& task = schedule_.tasks[i];
    if (task.form == Form::loop) {
      stage.steps.emplace_back(assemble(layout_, nodes));
    } else if (task.form == Form::scalar) {
      ScalarStep step{&get_primitive(y), y.dtype(), {layout_.address(i)}};
      for (int k = 1; const int x : graph_.inputs(i)) step.operands[k++] = layout_.address(x);
      stage.steps.emplace_back(step);
    } else if (!is_filled_[i]) {
      CallStep step{get_primitive(y)};
      const auto add_operand = [&](int x, bool by_rows) {
        const Tensor like(graph_[x].shape(), graph_[x].dtype());
        step.operands.push_back({layout_.address(x, by_rows ? task.rows : -1), like, by_rows && layout_.chunked});
      };
      add_operand(i, task.rows >= 0 && task.rule.kind == TilingRule::parallel);
      for (int k = 0; const int x : graph_.inputs(i)) add_operand(x, schedule_.splits(i, k++));
      stage.steps.emplace_back(std::move(step));
    }
  }

  const Graph& graph_;
  const Schedule schedule_;
  Layout layout_;
  Arena shared_{Address::shared};
  std::vector<std::vector<int>> freed_after_;  // For each stage, these are the nodes that it is the last to use.
  std::vector<bool> is_filled_;
  Program program_;
};

}  // namespace

Program lay_out(const Graph& graph, const Recording& recording) { return ProgramBuilder(graph, recording).take(); }

}  // namespace backflow
