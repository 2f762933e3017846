// Values from a table retain their column names, so that a model can reject the same columns in another order.
#include "columns.hpp"

#include <algorithm>

#include "../support/throw_error.hpp"
#include "conversions.hpp"
#include "slice_concat.hpp"
#include "take.hpp"

namespace backflow {

Data::Data(ColumnNames columns) : AliasOp("data", {.is_differentiable = false}), columns_(std::move(columns)) {
  const std::vector<std::string>& names = columns_.names;
  label_ = names.size() <= 3 ? join_strings(names, ", ") : format_text("{} ... {}", names.front(), names.back());
}

Value with_columns(const Value& x, std::vector<std::string> names) {
  return detach(x, make_op<Data>(ColumnNames{std::move(names)}));
}

namespace {

/// Whether y has the columns of its first input, with the same elements.
bool preserves_columns(const Node& y) {
  if (const auto* slice = get_op_as<Slice>(y)) return slice->axis == 0;
  if (const auto* take = get_op_as<Take>(y)) return take->axis == 0 && y.input(1).shape().size() <= 1;
  return is_cast(y) || (get_view_offset(y) == 0 && selects_elements(y) && y.shape() == y.input(0).shape());
}

/// The names that x inherits, which are null if there are none, and whether arithmetic has modified the elements.
std::pair<const std::vector<std::string>*, bool> find_columns(const Value& x) {
  bool computed = false;
  const Node* node = &x.node();
  for (int depth = 0; depth < 100; ++depth) {  // The limit bounds the time for a long graph, which is no longer data.
    if (const auto* source = dynamic_cast<const HasColumns*>(node->op)) {
      const ColumnNames& columns = source->columns();
      if (columns.names.empty()) break;
      return {&columns.names, columns.computed || computed};
    }
    const std::span<const Value> inputs = node->inputs;
    if (!inputs.empty() && preserves_columns(*node)) {
      node = &node->input(0);
    } else if (!inputs.empty() && node->op->traits.is_elementwise) {
      const auto is_data = [&](const Value& input) {
        const bool is_mask = !input->op->traits.is_differentiable && input->op->traits.is_elementwise;
        return input.shape() == node->shape() && !is_mask;
      };
      const auto data = std::ranges::find_if(inputs, is_data);
      node = &(data != inputs.end() ? data : std::ranges::find(inputs, node->shape(), &Value::shape))->node();
      computed = true;
    } else {
      break;
    }
  }
  return {};
}

}  // namespace

ColumnNames get_columns(const Value& x) {
  const auto [names, computed] = find_columns(x);
  return names ? ColumnNames{*names, computed} : ColumnNames{};
}

bool has_columns(const Value& x, const ColumnNames& expected) {
  const auto [names, computed] = find_columns(x);
  return names ? *names == expected.names && computed == expected.computed : expected.names.empty();
}

}  // namespace backflow
