#include "../inspect/non_finite.hpp"
#include "../parameter_state.hpp"
#include "../support/scratch_vector.hpp"
#include "compile.hpp"

namespace backflow {

void commit(const std::vector<Change>& changes, const std::vector<Value>& must_be_finite) {
  require_finite(must_be_finite);
  const auto checked = [](ParameterState& cell, const Value& contents) {
    if (contents.is_null()) return contents;
    if (!is_tracing()) require_concrete(contents, "commit");
    return cell.coerce_value(contents);
  };
  ScratchVector<std::array<Value, 2>> fitted(static_cast<int>(changes.size()));
  for (int i = 0; const Change& change : changes) {
    fitted[i++] = {checked(change.parameter.get_state(), change.value),
                   checked(change.parameter.get_state(), change.grad)};
  }
  for (int i = 0; const auto& [value, grad] : fitted) {
    const Change& change = changes[i++];
    const Parameter& parameter = change.parameter;
    if (change.clears_grad) parameter.get_state().write(ParameterField::grad, {});
    if (!value.is_null()) parameter.assign(value);
    if (!grad.is_null()) parameter.get_state().write(ParameterField::grad, detach(grad));
  }
}

}  // namespace backflow
