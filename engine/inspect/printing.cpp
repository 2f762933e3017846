#include "printing.hpp"

#include <functional>
#include <sstream>

#include "../support/throw_error.hpp"
#include "../tensor/view.hpp"

namespace backflow {
namespace {

/// Prints `axis` and the following axes. A long axis shows its first and last three entries.
void print_axes(std::string& out, const Tensor& tensor, Index axis, Index start, const auto& format_element) {
  const Shape& shape = tensor.shape();
  if (axis == std::ssize(shape)) {
    out += format_element(tensor.at(start));
    return;
  }
  const Index length = shape[axis];
  const Index stride = AxisPartition(shape, 0, axis + 1).inner;
  const std::string separator = axis + 1 == std::ssize(shape) ? ", " : ",\n" + std::string(axis + 1, ' ');
  const bool is_long = length > 10 && (tensor.size() > 100 || tensor.size() == 0);
  out += '[';
  for (Index i = 0; i < length; ++i) {
    if (i > 0) out += separator;
    if (i == 3 && is_long) {
      out += "..." + separator;
      i = length - 3;
    }
    print_axes(out, tensor, axis + 1, start + i * stride, format_element);
  }
  out += ']';
}

std::string to_text(const Value& value, const std::function<std::string(double)>& format_element) {
  if (value->flags.is_placeholder) return format_text("<not known while compile traces; shape {}>", value.shape());
  std::string text;
  print_axes(text, value->result, 0, 0, format_element);
  return text;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Value& value) {
  std::ostringstream element_stream;
  element_stream.copyfmt(out);
  element_stream.width(0);
  return out << to_text(value, [&](double x) {
           element_stream.str("");
           element_stream << x;
           return element_stream.str();
         });
}

std::string format_elements(const Value& value, std::string_view specification) {
  const std::string pattern = "{:" + std::string(specification) + '}';
  return to_text(value, [&](double element) {
    const auto f32_element = static_cast<float>(element);
    return value.dtype() == Dtype::f64 ? vformat_text(pattern, std::make_format_args(element))
                                       : vformat_text(pattern, std::make_format_args(f32_element));
  });
}

}  // namespace backflow
