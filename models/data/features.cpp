#include "features.hpp"

#include <algorithm>

#include "../../engine/compiler/compile.hpp"
#include "../../engine/inspect/non_finite.hpp"
#include "../../engine/primitive/basic_ops.hpp"
#include "../../engine/support/throw_error.hpp"

namespace backflow {
namespace {

/// A checkpoint from before version 0.2 has U+FFFD for each byte of a name that was not UTF-8.
bool is_same_name(const std::string& fitted, const std::string& given) {
  const auto ascii_part = [](std::string name) {
    std::erase_if(name, [](char c) { return c & 0x80; });
    return name;
  };
  return fitted == given || (fitted.contains("\uFFFD") && ascii_part(fitted) == ascii_part(given));
}

}  // namespace

void require_complete(const Value& data, std::string_view op, std::string_view role) {
  if (data.shape().empty() || data.size() == 0) {
    throw_error(op, "{} has no rows to work on: its shape is {}", role, data.shape());
  }
  const Index bad = find_non_finite_index(data);
  if (bad < 0) return;
  const Index width = data.size() / data.shape()[0];
  const std::vector<std::string> names = column_names(data);
  const std::string column =
      std::ssize(names) == width ? format_text("\"{}\"", names[bad % width]) : std::to_string(bad % width);
  throw_error(
      op, "{} has {} in column {}, row {} (rows count from 0); leave such rows out, as Table::drop_incomplete does",
      role, std::isnan(reshape(data, {-1})[bad].item()) ? "a missing value (NaN)" : "an infinity", column, bad / width);
}

void require_examples(const Value& x, const Value& y, std::string_view op) {
  require_complete(x, op, "x");
  require_complete(y, op, "y");
  if (x.shape()[0] != y.shape()[0]) {
    throw_error(op, "x has {} rows, but y has {}; they must be equal", x.shape()[0], y.shape()[0]);
  }
}

void require_same_columns(const std::vector<std::string>& fitted, const Value& x, std::string_view op) {
  if (fitted.empty()) return;
  const auto [given, computed] = get_columns(x);
  if (given.empty() || std::ranges::equal(fitted, given, is_same_name)) return;
  // Arithmetic may well turn one column into another's units, but it does not excuse the same columns in another order.
  if (computed && !std::ranges::is_permutation(fitted, given)) return;
  throw_error(op, "was fitted on the columns {}, but got {}", fitted, given);
}

Features::Features(std::string_view op, const Value& x, const Value& y) : names(column_names(x)) {
  require_examples(x, y, op);
  if (x.shape().size() > 2 || y.size() != y.shape()[0]) {
    throw_error(op, "got x of shape {} and y of shape {}, but takes [rows] or [rows, features], and [rows]", x.shape(),
                y.shape());
  }
  count = x.size() / y.size();
}

Shape Features::predictions_for(std::string_view op, const Value& x) const {
  if (count == 0) throw_error(op, "call fit before predict");
  if (count > 1) require_same_columns(names, x, op);
  Shape shape = x.shape();
  if (count > 1 || shape.size() > 1) {
    if (shape.empty() || shape.size() > 2 || shape.back() != count) {
      throw_error(op, "was fitted on {} features, but got the shape {}", count, shape);
    }
    shape.pop_back();
  }
  if (is_tracing()) {
    require_finite({x});
  } else if (x.size() > 0) {
    require_complete(shape.empty() ? reshape(x, {1, count}) : x, op, "x");
  }
  return shape;
}

}  // namespace backflow
