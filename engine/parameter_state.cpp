#include "parameter_state.hpp"

#include "support/thread_exit.hpp"
#include "support/throw_error.hpp"

namespace backflow {
namespace {

constinit thread_local BackwardCounter* backward_counter = nullptr;
constinit std::atomic<Index> next_parameter_id = 0;

}  // namespace

BackwardCounter& BackwardCounter::get_for_this_thread() {
  if (!backward_counter) [[unlikely]] {
    backward_counter = IntrusivePtr<BackwardCounter>::make().detach();
    run_at_thread_exit([] { IntrusivePtr<BackwardCounter>::adopt(std::exchange(backward_counter, nullptr)); });
  }
  return *backward_counter;
}

void invalidate_gradients() {
  if (context.tracer) return context.tracer->invalidate_gradients();
  BackwardCounter::get_for_this_thread().increment();
}

ParameterState::ParameterState(std::string name, const Value& initial_value, bool is_buffer)
    : tensor_type(initial_value.shape(), initial_value.dtype()),
      id(next_parameter_id++),
      is_buffer(is_buffer),
      name(std::move(name)) {}

const Value& ParameterState::read(ParameterField field) {
  if (context.tracer) return context.tracer->read(*this, field);
  const bool is_stale =
      field == ParameterField::grad && grad_writer.get() && grad_writer->get_count() != grad_pass_count;
  return is_stale ? singleton<Value> : get_field(field);
}

void ParameterState::write(ParameterField field, Value contents) {
  if (context.tracer) return context.tracer->write(*this, field, contents);
  if (!contents.is_null()) require_concrete(contents, "assign");
  if (field == ParameterField::grad && !contents.is_null()) {
    if (!contents->inputs.empty() || !contents->is_unique()) contents = detach(contents);
    record_grad_writer(BackwardCounter::get_for_this_thread());
  }
  get_field(field) = std::move(contents);
}

bool ParameterState::try_overwrite_scalar_grad(double gradient) {
  Tensor* const previous = Node::get_unshared_result(grad);
  if (!previous) return false;
  previous->get_scalar() = gradient;
  record_grad_writer(BackwardCounter::get_for_this_thread());
  return true;
}

const Value& ParameterState::require_grad() {
  const Value& gradient = read(ParameterField::grad);
  if (!gradient.is_null()) return gradient;
  throw_error(
      "grad",
      "{} has no gradient yet, or the last backward() or step did not reach it; call backward() on a loss that uses "
      "it, or use grad(loss, {{p}}), which gives zeros if the loss does not",
      get_description());
}

Value ParameterState::coerce_value(const Value& x) const {
  if (x->flags.is_weakly_typed && (x.size() == 1 || x.shape() == tensor_type.shape()))
    return fill_if_needed(x, tensor_type.shape(), tensor_type.dtype());
  if (x->result.has_same_type(tensor_type)) return x;
  throw_error("assign", "{} is {} of shape {}, but got {} of shape {}; use reshape or astype", get_description(),
              get_dtype_name(tensor_type.dtype()), tensor_type.shape(), get_dtype_name(x.dtype()), x.shape());
}

OperationPtr ParameterState::make_value_op() { return make_op<ParameterOp>(*this); }

std::string ParameterState::get_description() const {
  return name.empty() ? "an unnamed parameter" : "the parameter " + name;
}

}  // namespace backflow
