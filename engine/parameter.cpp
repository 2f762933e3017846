#include "parameter.hpp"

#include "clone_scope.hpp"
#include "parameter_state.hpp"

namespace backflow {

Parameter::Parameter(const Value& value, std::string name, bool is_buffer) {
  const auto state = IntrusivePtr<ParameterState>::make(std::move(name), value, is_buffer);
  // The state and its value reference each other, so the last copy of the Parameter breaks the cycle.
  state_ = {state.get(), [state](ParameterState*) { state->value = {}; }};
  trainable_value_ = is_buffer ? nullptr : &state->value;
  state->value = detach(value, state->make_value_op());
  if (context.tracer) context.tracer->register_parameter(*state);
}

Parameter::Parameter(const Parameter& other) : alias_(other.alias_) {
  const Parameter& source = CloneScope::find_or_make_clone(other);
  state_ = source.state_;
  trainable_value_ = source.trainable_value_;
}

Value Parameter::read_value() const {
  if (is_tracing()) watched_.mark_as_traced();
  const Value& current = state_->read(ParameterField::value);
  return is_buffer() ? detach(current) : current;
}

Value Parameter::grad() const { return is_buffer() ? zeros(shape(), dtype()) : state_->require_grad(); }

void Parameter::assign(const Value& value) const {
  state_->write(ParameterField::value, detach(state_->coerce_value(value), state_->make_value_op()));
}

const std::string& Parameter::name() const { return alias_ ? *alias_ : state_->name; }
const Shape& Parameter::shape() const { return state_->tensor_type.shape(); }
Index Parameter::size() const { return state_->tensor_type.size(); }
Dtype Parameter::dtype() const { return state_->tensor_type.dtype(); }
Index Parameter::id() const { return state_->id; }
std::any& Parameter::get_metadata() const { return state_->metadata; }

Parameter Parameter::renamed(std::string name) const {
  Parameter copy = *this;
  copy.alias_ = std::make_shared<const std::string>(std::move(name));
  return copy;
}

}  // namespace backflow
