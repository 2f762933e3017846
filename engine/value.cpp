// Value's accessors.
#include "operation.hpp"
#include "support/throw_error.hpp"

namespace backflow {

const Node* Value::throw_empty_error() {
  throw_error("Value", "this value is empty; initialize it first, as in `Value total = 0.0`");
}

void require_concrete(const Value& value, std::string_view op) {
  if (!value->flags.is_placeholder) return;
  throw NotKnownYet(format_text(
      "[{}] this value is not known while compile traces; use where(condition, a, b) in place of `if`, or return "
      "the value and read it after the call",
      op));
}

const Shape& Value::shape() const { return node().shape(); }
Index Value::size() const { return node().size(); }
Dtype Value::dtype() const { return node().dtype(); }
std::string_view Value::op() const { return node().op->name; }
std::span<const Value> Value::inputs() const { return node().inputs; }

const std::string& Value::name() const {
  const std::string* label = node().op->get_label();
  return label ? *label : singleton<std::string>;
}

double Value::item() const {
  require_concrete(*this, "item");
  if (size() != 1)
    throw_error("item", "needs one element, but got the shape {}; use to_vector(), sum or mean", shape());
  return node_->result.at(0);
}

template <class T>
std::span<const T> Value::elements() const {
  require_concrete(*this, "elements");
  if (get_element_size(dtype()) != sizeof(T)) {
    throw_error("elements", "this value is {}; read f64 as double and f32 as float, or use to_vector()",
                get_dtype_name(dtype()));
  }
  return {static_cast<const T*>(node_->result.data()), static_cast<std::size_t>(size())};
}
template std::span<const double> Value::elements() const;
template std::span<const float> Value::elements() const;

std::vector<double> Value::to_vector() const try {
  require_concrete(*this, "to_vector");
  return dispatch_dtype(dtype(),
                        [&]<class T>(T) { return std::vector<double>(elements<T>().begin(), elements<T>().end()); });
} catch (const std::bad_alloc&) {
  throw_out_of_memory("to_vector");
}

}  // namespace backflow
