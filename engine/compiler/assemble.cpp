// Orders a loop's ops so that each uses the block that the last one left in the registers, and spills it if need be.
#include <optional>
#include <unordered_map>

#include "lay_out.hpp"

namespace backflow {
namespace {

class Assembler {
 public:
  Assembler(Layout& layout, Schedule::Step nodes)
      : layout_(layout),
        graph_(layout.graph),
        rows_(task(nodes[0]).rows),
        dtype_(graph_[nodes[0]].dtype()),
        simd_(get_kernel_table(dtype_)),
        loop_{&simd_, task(nodes[0]).size} {
    states_.reserve(2 * nodes.size());
    for (const int i : nodes) states_[i].done = false;
    for (const int i : nodes) note_uses_by(i);
    for (const int first : nodes) {
      if (states_[first].done) continue;
      for (int i = first; i >= 0; i = ready_user()) emit(i);
    }
    add("end", simd_.end, {});
    for (const Address& address : borrowed_) layout_.scratch.give_back(address, block_bytes());
  }

  LoopStep take() { return std::move(loop_); }

 private:
  using Operand = LoopStep::Operand;
  struct State {
    bool done = true;  // What comes from outside the loop is done already.
    std::optional<Operand> place{};
    std::vector<int> users{};
    int uses_left = 0, companion = -1;
  };

  const Schedule::Task& task(int i) const { return layout_.schedule.tasks[i]; }
  bool is_sum(int i) const { return task(i).rule.kind == TilingRule::reduction && !task(i).rule.kernel; }
  Index block_bytes() const { return simd_.block_size * get_element_size(dtype_); }
  /// A reshaped tensor is the same to a loop.
  int identity(int i) const { return graph_[task(i).source].size() == graph_[i].size() ? task(i).source : i; }

  void note_uses_by(int i) {
    for (const int input : graph_.inputs(i)) {
      State& x = states_[identity(input)];
      if (is_companion(graph_[i])) {
        x.companion = i;
      } else {
        x.users.push_back(i);
        ++x.uses_left;
      }
    }
  }

  /// Sums go first, since they leave the registers as they are; and of those, the ones that must wait for memory.
  int urgency(int i) const {
    if (!is_sum(i)) return task(i).rule.kernel ? -1 : 0;
    return identity(graph_.inputs(i).front()) == identity(graph_.inputs(i).back()) ? 1 : 2;
  }

  /// An op that can run now and takes what is in the registers, or -1.
  int ready_user() {
    if (held_ < 0) return -1;
    const auto is_done = [&](int x) { return states_[identity(x)].done; };
    const std::span<const int> users = states_[held_].users;
    int found = -1;
    for (const int user : users.first(std::min<std::size_t>(users.size(), 64))) {
      if (states_[user].done || !std::ranges::all_of(graph_.inputs(user), is_done)) continue;
      if (found < 0 || urgency(user) > urgency(found)) found = user;
    }
    return found;
  }

  void emit(int i) {
    std::vector<int> inputs;
    for (const int input : graph_.inputs(i)) inputs.push_back(identity(input));
    if (task(i).rule.kernel) {
      emit_call(i, inputs);
    } else if (is_sum(i)) {
      emit_sum(i, inputs);
    } else {
      emit_op(i, inputs);
    }
    states_[i].done = true;
  }

  /// It works in memory, and leaves nothing in the registers.
  void emit_call(int i, const std::vector<int>& inputs) {
    spill_if_needed(0);
    held_ = -1;
    const bool adds_up = task(i).rule.kind == TilingRule::reduction;
    const auto whole = [&](int x) { return Operand{layout_.address(x), 0}; };
    add(graph_[i].op->name, task(i).rule.kernel,
        {adds_up ? whole(i) : place(i), place(inputs[0]), adds_up ? place(inputs[1]) : whole(inputs[1])});
    loop_.lines.back().width = graph_[i].input(0).shape()[1];
    use(inputs);
  }

  void emit_sum(int i, std::vector<int> inputs) {
    if (inputs.back() == held_) std::swap(inputs.front(), inputs.back());
    load(inputs[0]);
    const Operand total{layout_.address(i), 0};
    if (inputs.size() == 1) {
      add("sum", simd_.sum, {total});
    } else if (inputs[0] == inputs[1]) {
      add("sum_of_squares", simd_.sum_of_squares, {total});
    } else {
      add("dot", simd_.dot, {total, place(inputs[1])});
    }
    use(inputs);
  }

  /// Where each input would come from now. Only one can come from the registers.
  std::array<OperandSource, 3> sources_of(const std::vector<int>& inputs) const {
    std::array<OperandSource, 3> sources{};
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      sources[k] = graph_[inputs[k]].size() == 1 ? OperandSource::scalar : OperandSource::memory;
    }
    const auto held = std::ranges::find(inputs, held_);
    if (held != inputs.end()) sources[held - inputs.begin()] = OperandSource::registers;
    return sources;
  }

  void emit_op(int i, const std::vector<int>& inputs) {
    const ElementwiseKernels& op = *get_primitive(graph_[i]).get_elementwise_kernels();
    const int companion = states_[i].companion;
    const auto choose_kernel = [&]() -> Kernel {
      if (companion < 0) return op.kernel(dtype_, encode_variant(sources_of(inputs)));
      return inputs[0] == held_ ? op.kernel(dtype_, paired_variant) : nullptr;
    };
    if (held_ >= 0 && graph_[held_].size() == 1) held_ = -1;
    if (!choose_kernel()) load(inputs[0]);
    spill_if_needed(std::ranges::contains(inputs, held_) ? 1 : 0);

    const std::array<OperandSource, 3> sources = sources_of(inputs);
    std::vector<Operand> operands(inputs.size());
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      if (sources[k] != OperandSource::registers) operands[k] = place(inputs[k]);
    }
    if (companion >= 0) {
      operands.push_back(place(companion));
      states_[companion].done = true;
    }
    add(graph_[i].op->name, choose_kernel(), std::move(operands));
    use(inputs);
    held_ = i;
    if (layout_.homes[i].exists()) add("store", simd_.store, {place(i)});
  }

  void load(int x) {
    if (x == held_) return;
    spill_if_needed(0);
    add("load", graph_[x].size() == 1 ? simd_.load_scalar : simd_.load, {place(x)});
    held_ = x;
  }

  /// Stores the registers, if they have users besides the `next` ones and are not in memory already.
  void spill_if_needed(int next) {
    if (held_ < 0 || states_[held_].uses_left <= next || states_[held_].place) return;
    add("store", simd_.store, {place(held_)});
  }

  /// Its home, or else a block to spill it to.
  Operand place(int i) {
    std::optional<Operand>& known = states_[i].place;
    if (known) return *known;
    if (layout_.address(i).exists()) {
      return known.emplace(graph_[i].size() == 1 ? Operand{layout_.address(i), 0} : Operand{layout_.address(i, rows_)});
    }
    if (spare_.empty()) spare_.push_back({borrowed_.emplace_back(layout_.scratch.take(block_bytes())), 0});
    const Operand block = known.emplace(spare_.back());
    spare_.pop_back();
    return block;
  }

  void use(const std::vector<int>& inputs) {
    for (const int x : inputs) {
      State& state = states_[x];
      if (--state.uses_left == 0 && state.place && !layout_.address(x).exists()) spare_.push_back(*state.place);
    }
  }

  void add(std::string_view name, Kernel kernel, std::vector<Operand> operands) {
    loop_.lines.push_back({name, kernel, std::move(operands)});
  }

  Layout& layout_;
  const Graph& graph_;
  Index rows_;
  Dtype dtype_;
  const KernelTable& simd_;
  LoopStep loop_;
  std::unordered_map<int, State> states_;
  int held_ = -1;  // This node is in the registers.
  std::vector<Operand> spare_;
  std::vector<Address> borrowed_;
};

}  // namespace

LoopStep assemble(Layout& layout, Schedule::Step nodes) { return Assembler(layout, nodes).take(); }

}  // namespace backflow
