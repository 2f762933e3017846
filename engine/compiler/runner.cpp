#include "runner.hpp"

#include <cmath>

#include "../primitive/reduce.hpp"
#include "../support/floating_point.hpp"
#include "../support/sanitizer.hpp"
#include "../support/thread_pool.hpp"

namespace backflow {
namespace {

Buffer zeroed(Index bytes) {
  Buffer buffer(bytes);
  std::memset(buffer.data(), 0, bytes);
  return buffer;
}

void copy_number(void* to, const void* from, bool is_f64) {
  if (is_f64) [[likely]] {
    std::memcpy(to, from, sizeof(double));
  } else {
    std::memcpy(to, from, sizeof(float));
  }
}

}  // namespace

Runner::Runner(const Recording& recording, const Program& program)
    : recording_(recording),
      program_(program),
      shared_(zeroed(program.shared_bytes)),
      partials_(program.partial_bytes),
      spares_(program.outputs.size()) {
  add_worker();
  for (int i = 0; i < std::ssize(program.inputs); ++i) {
    if (program.inputs[i].exists()) inputs_.push_back(bind(recording.inputs[i], i, program.inputs[i]));
  }
  for (const bool tensors : {true, false}) {
    for (int i = 0; i < std::ssize(program.outputs); ++i) {
      const Binding output = bind(recording.outputs[i], i, program.outputs[i]);
      if ((output.kind == Binding::tensor) == tensors) outputs_.push_back(output);
    }
  }
  for (const auto& [address, dtype] : program.checks) {
    checks_.push_back({address.in(workers_[0].bases.data()), {}, 1, dtype});
  }
}

Runner::Binding Runner::bind(const Port& port, int index, const Address& address) {
  Value* const slot = port.cell.get() ? &port.cell->get_field(port.slot) : nullptr;
  void** const bases = workers_[0].bases.data();
  if (port.node.size() != 1) return {slot, static_cast<void*>(&bases[address.base]), index, Binding::tensor};
  return {slot, address.in(bases), index, port.node.dtype() == Dtype::f64 ? Binding::f64 : Binding::f32};
}

void Runner::add_worker() {
  Worker& worker = workers_.emplace_back(zeroed(program_.scratch_bytes), program_.bases);
  worker.bases[Address::shared] = shared_.data();
  worker.bases[Address::scratch] = worker.scratch.data();
  for (const Stage& stage : program_.stages) {
    const bool takes_part = workers_.size() == 1 || stage.chunk > 0;
    worker.scripts.push_back(takes_part ? std::make_unique<Script>(stage, worker.bases) : nullptr);
  }
}

[[gnu::noinline]] Value Runner::new_output(int port) const {
  const Value& like = recording_.outputs[port].node;
  Tensor numbers(like.shape(), like.dtype());
  numbers.allocate();
  return recording_.output_node(port, std::move(numbers));
}

/// Replaces `output` with a new node, unless nothing else references it.
inline Tensor& Runner::get_writable_result(Value& output, int port) const {
  if (Tensor* const result = Node::get_unshared_result(output)) [[likely]] {
    return *result;
  }
  output = new_output(port);
  return *Node::get_unshared_result(output);
}

bool Runner::run(std::span<const Value> arguments, Value* results) {
  const FloatingPointGuard floating_point;
  read_inputs(arguments);
  prepare_tensors();
  run_stages();
  for (const View& check : checks_) {
    if (!std::isfinite(check.at(0))) return false;
  }
  write_outputs(results);
  return true;
}

inline void Runner::run_stages() {
  const PaddingAccess padding_access(std::span(workers_[0].bases).subspan(Address::others));
  for (std::size_t i = 0; const Stage& stage : program_.stages) {
    if (stage.chunk > 0) {
      run_chunks(i++);
    } else {
      workers_[0].scripts[i++]->run(workers_[0].bases.data(), 0, stage.rows);
    }
  }
}

inline void Runner::read_inputs(std::span<const Value> arguments) {
  for (const auto& [slot, place, port, kind] : inputs_) {
    const Value& contents = slot && !slot->is_null() ? *slot : recording_.contents_of(port, arguments);
    if (kind == Binding::tensor) {
      *static_cast<void**>(place) = contents->result.data();
    } else {
      copy_number(place, &contents->result.get_scalar(), kind == Binding::f64);
    }
  }
}

/// Finds each tensor output a node that nobody else can see.
inline void Runner::prepare_tensors() {
  for (const Binding& output : outputs_) {
    if (output.kind != Binding::tensor) break;
    auto& [spare, other] = spares_[output.port];
    if (!Node::get_unshared_result(spare)) std::swap(spare, other);
    *static_cast<void**>(output.place) = get_writable_result(spare, output.port).data();
  }
}

inline void Runner::write_outputs(Value* results) {
  for (const auto& [slot, place, port, kind] : outputs_) {
    if (kind != Binding::tensor) {
      Value& target = slot ? *slot : spares_[port][0];
      copy_number(&get_writable_result(target, port).get_scalar(), place, kind == Binding::f64);
    } else if (slot) {
      std::swap(*slot, spares_[port][0]);
    }
    if (!slot) results[port] = spares_[port][0];
  }
}

[[gnu::noinline]] void Runner::run_chunks(std::size_t index) {
  const Stage& stage = program_.stages[index];
  const Index chunks = (stage.rows - 1) / stage.chunk + 1;
  const int threads = static_cast<int>(std::min<Index>(choose_thread_count(stage.work), stage.wave));
  while (std::ssize(workers_) < threads) add_worker();
  const std::span ports = std::span(workers_[0].bases).subspan(Address::others);
  for (int t = 1; t < threads; ++t) std::ranges::copy(ports, workers_[t].bases.begin() + Address::others);
  totals_.clear();
  for (const Stage::Total& total : stage.totals) totals_.resize(totals_.size() + total.size);
  for (Index first = 0; first < chunks; first += stage.wave) {
    const Index count = std::min(stage.wave, chunks - first);
    parallel_for(count, threads, [&](Index c, int thread) {
      Worker& worker = workers_[thread];
      const Index row = (first + c) * stage.chunk;
      worker.bases[Address::partials] = partials_.data() + c * stage.partial_bytes;
      worker.scripts[index]->run(worker.bases.data(), row, std::min(stage.chunk, stage.rows - row));
    });
    add_partials(stage, count);
  }
  for (const double* sums = totals_.data(); const Stage::Total& total : stage.totals) {
    void* const result = total.result.in(workers_[0].bases.data());
    dispatch_dtype(total.dtype, [&]<class T>(T) { std::copy_n(sums, total.size, static_cast<T*>(result)); });
    sums += total.size;
  }
}

/// It adds in f64 and in the order of the chunks, whichever threads made them.
void Runner::add_partials(const Stage& stage, Index chunks) {
  for (double* sums = totals_.data(); const Stage::Total& total : stage.totals) {
    for (Index c = 0; c < chunks; ++c) {
      const View part{partials_.data() + c * stage.partial_bytes + total.offset, {}, total.size, total.dtype};
      add_to_totals(part, sums);
    }
    sums += total.size;
  }
}

}  // namespace backflow
