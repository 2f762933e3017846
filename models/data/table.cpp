#include "table.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "../../engine/primitive/basic_ops.hpp"
#include "../../engine/support/throw_error.hpp"
#include "../../ops/math.hpp"
#include "../../ops/shapes.hpp"

namespace backflow {
namespace {

using Names = std::vector<std::string>;

bool has_numeric_name(const Table::Column& column) {
  const std::string& name = column.name;
  double number = NAN;
  const char* const end = name.data() + name.size();
  return std::from_chars(name.data(), end, number).ptr == end && std::isfinite(number);
}

}  // namespace

Table::Table(std::vector<Column> columns)
    : columns_(std::move(columns)), rows_(columns_.empty() ? 0 : columns_[0].numbers.size()) {
  for (Column& column : columns_) {
    if (column.numbers.shape() != Shape{rows_}) {
      throw_error("Table", "the column \"{}\" has the shape {}, but must have [{}]", column.name,
                  column.numbers.shape(), rows_);
    }
    column.numbers = with_columns(column.numbers, {column.name});
  }
}

Names Table::names() const {
  Names all;
  for (const Column& column : columns_) all.push_back(column.name);
  return all;
}

Names Table::numeric_names() const {
  Names all;
  for (const Column& column : columns_) {
    if (!column.is_text) all.push_back(column.name);
  }
  return all;
}

Index Table::find(std::string_view name) const {
  const auto accepts_position = [&] { return std::ranges::none_of(columns_, has_numeric_name); };
  for (const bool any_case : {false, true}) {
    const auto folded = [&](char c) { return any_case && c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
    Names numbers;
    Index index = 0;
    for (Index i = 0; i < std::ssize(columns_); ++i) {
      if (!std::ranges::equal(columns_[i].name, name, {}, folded, folded)) continue;
      numbers.push_back(std::to_string(i + 1));
      index = i;
    }
    if (numbers.size() == 1) return index;
    if (numbers.size() > 1) {
      throw_error(
          "Table", "\"{}\" could be any of the columns {}; {}", name, join_strings(numbers, ", "),
          accepts_position() ? "give its position instead" : "rename them, or call column(index), which counts from 0");
    }
  }
  Index position = 0;
  const char* const end = name.data() + name.size();
  const bool is_position =
      std::from_chars(name.data(), end, position).ptr == end && position >= 1 && position <= std::ssize(columns_);
  if (is_position && accepts_position()) return position - 1;
  throw_error("Table", "there is no column \"{}\"{}; the columns are \"{}\"", name,
              is_position ? ", and a position applies only where no name is a number" : "",
              join_strings(names(), "\", \""));
}

Value Table::column(Index index) const {
  if (index < 0 || index >= std::ssize(columns_)) {
    throw_error("Table", "index={} is out of range for {} columns", index, columns_.size());
  }
  if (!columns_[index].fault.empty()) throw Error(columns_[index].fault);
  return columns_[index].numbers;
}

Value Table::matrix(const Names& names) const {
  if (names.empty()) throw_error("Table", "a matrix needs at least one column");
  std::vector<Value> chosen;
  Names real_names;
  for (const std::string& name : names) {
    chosen.push_back((*this)[name]);
    real_names.push_back(chosen.back().name());
  }
  return with_columns(transpose(stack(chosen)), std::move(real_names));
}

Table Table::take_rows(const Value& indices) const {
  std::vector<Column> taken = columns_;
  for (Column& column : taken) column.numbers = take(column.numbers, indices);
  return Table(std::move(taken));
}

Table Table::drop_incomplete(const Names& names) const {
  std::vector<Value> needed;
  for (const std::string& name : names) needed.push_back((*this)[name]);
  for (Index i = 0; names.empty() && i < std::ssize(columns_); ++i) {
    if (!columns_[i].is_text) needed.push_back(column(i));
  }
  Value gaps = zeros({rows_});
  for (const Value& numbers : needed) gaps = stop_gradient(gaps + astype(is_nan(numbers), Dtype::f64));
  std::vector<double> kept;
  for (Index row = 0; const double count : gaps.elements<double>()) {
    if (count == 0) kept.push_back(static_cast<double>(row));
    ++row;
  }
  return std::ssize(kept) == rows_ ? *this : take_rows(array(kept));
}

Names column_names(const Value& x) { return get_columns(x).names; }

}  // namespace backflow
