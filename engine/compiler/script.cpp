#include "script.hpp"

namespace backflow {

void Script::run_loop(const ScalarInstruction* now) {
  const auto run_list = reinterpret_cast<decltype(KernelTable::run)>(now->operands[0]);
  run_list(static_cast<Instruction*>(now->operands[1]), *static_cast<Index*>(now->operands[2]));
  BACKFLOW_TAIL_CALL now[1].run(now + 1);
}

void Script::run_call(const ScalarInstruction* now) {
  const Call& call = *static_cast<Call*>(now->operands[0]);
  call.kernel->run_kernel(call.views[0], Views(call.views).subspan(1));
  BACKFLOW_TAIL_CALL now[1].run(now + 1);
}

Script::Script(const Stage& stage, std::span<void* const> bases) : rows_(stage.rows), fixed_bases_(bases) {
  actions_.reserve(stage.steps.size() + 1);  // Relocations point into it, so it must never move.
  for (const auto& step : stage.steps) std::visit([&](const auto& known) { add(known); }, step);
  actions_.push_back({[](const ScalarInstruction*) {}});
}

void Script::link(void*& pointer, const Address& address) {
  if (!address.exists()) return;
  if (fixed_bases_[address.base] && address.row_bytes == 0) {
    pointer = address.in(fixed_bases_.data());
  } else {
    relocations_.emplace_back(&pointer, address);
  }
}

void Script::add(const ScalarStep& step) {
  ScalarInstruction& action =
      actions_.emplace_back(step.op->get_elementwise_kernels()->run_scalar[std::to_underlying(step.dtype)]);
  for (std::size_t k = 0; k < step.operands.size(); ++k) link(action.operands[k], step.operands[k]);
}

void Script::add(const LoopStep& step) {
  std::vector<Instruction>& list = loops_.emplace_back(step.lines.size());
  for (Instruction* instruction = list.data(); const LoopStep::Line& line : step.lines) {
    instruction->kernel = line.kernel;
    instruction->width = line.width;
    for (std::size_t k = 0; k < line.operands.size(); ++k) {
      link(instruction->operands[k].start, line.operands[k].address);
      instruction->operands[k].mask = line.operands[k].mask;
    }
    ++instruction;
  }
  Index& count = list.back().width;  // The `end` has no other use for it.
  count = step.size;
  per_row_.push_back(&count);
  actions_.push_back({run_loop, {reinterpret_cast<void*>(step.machine->run), list.data(), &count}});
}

void Script::add(const CallStep& step) {
  const std::size_t count = step.operands.size();
  Call& call = calls_.emplace_back(step.op.get(), std::vector<Shape>(count), std::vector<View>(count));
  for (std::size_t k = 0; const auto& [address, like, by_rows] : step.operands) {
    call.shapes[k] = like.shape();
    View& view = call.views[k] = {nullptr, call.shapes[k], like.size(), like.dtype()};
    link(view.data, address);
    if (by_rows) per_row_.insert(per_row_.end(), {&view.size, call.shapes[k].data()});
    ++k;
  }
  actions_.push_back({run_call, {&call}});
}

void Script::resize(Index rows) {
  for (Index* size : per_row_) *size = *size / rows_ * rows;
  rows_ = rows;
}

}  // namespace backflow
