#include "primitive.hpp"

#include "../support/floating_point.hpp"
#include "../support/scratch_vector.hpp"
#include "../support/throw_error.hpp"

namespace backflow {

void Primitive::compute_forward(Tensor& y, std::span<const Value> x) const {
  if (const Index offset = y.size() > 0 ? get_view_offset(y, x[0]->result) : -1; offset >= 0)
    return y.share(x[0]->result, offset);
  const FloatingPointGuard floating_point;
  const ScopedOverride no_grad(context.grad_enabled, false);
  if (const Value decomposition = decompose(x); !decomposition.is_null()) {
    y = decomposition->result;
    return;
  }
  y.allocate();
  if (y.size() == 0) return;
  ScratchVector<View> views;
  for (const Value& input : x) views.push_back(get_view(input->result));
  run_kernel(get_view(y), views);
}

void Primitive::run_kernel(const View& /*y*/, Views /*x*/) const {
  throw_error("compile", "an op has no kernel; derive it from Primitive");
}

bool selects_elements(const Node& y) {
  if (y.op->traits.is_primitive) return get_primitive(y).rewrite_traits.selects_elements;
  return y.op == &builtin_fill || (get_view_offset(y) == 0 && !get_op_as<VariableOp>(y));
}

}  // namespace backflow
