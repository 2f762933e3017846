// Reads one cell of a CSV file as a number, and notes what its spelling says about the decimal mark.
#pragma once

#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>
#include <string_view>

namespace backflow::csv {

/// A `maybe`, such as 1,234, might also be an integer with a thousands separator.
enum Kind : std::uint8_t {
  word,
  missing,
  whole,
  boolean,
  point,
  comma,
  maybe_point,
  maybe_comma,
  grouped_point,
  grouped_comma
};
constexpr int kinds = grouped_comma + 1;

struct Cell {
  bool is_number() const { return kind > missing; }

  std::string_view text;  // It is without the quotes and spaces around it.
  double number = NAN;    // For a `maybe`, its mark is taken for the decimal mark.
  Kind kind = word;
};

inline bool equals_ignoring_case(std::string_view text, std::string_view lowercase) {
  return std::ranges::equal(text, lowercase, {}, [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; });
}

/// Whether `digits` is as 12,345,678 is: one to three digits, and then groups of three.
inline bool is_grouped(std::string_view digits, char mark) {
  if (digits.starts_with('-')) digits.remove_prefix(1);
  if (digits.size() < 5 || digits.size() % 4 == 0 || digits[0] == '0') return false;
  for (std::size_t i = 0; i < digits.size(); ++i) {
    if ((digits.size() - i) % 4 == 0 ? digits[i] != mark : digits[i] < '0' || digits[i] > '9') return false;
  }
  return true;
}

/// Reads the number with this decimal mark that `text` starts with, or NaN. It fills in a cell, since copying one
/// that was just written would take as long again.
inline void read_leading_number(std::string_view text, char mark, Cell& cell) {
  double number = NAN;
  const fast_float::parse_options format(fast_float::chars_format::general, mark);
  text = {text.data(), fast_float::from_chars_advanced(text.data(), text.data() + text.size(), number, format).ptr};
  cell.text = text;
  cell.number = number;
  const bool has_fraction = std::abs(number) < 1e15 && static_cast<double>(static_cast<std::int64_t>(number)) != number;
  const auto has_decimals = [&](std::size_t count) {
    return text.size() > count && text[text.size() - count - 1] == mark;
  };
  cell.kind = whole;
  if (has_fraction || has_decimals(1) || has_decimals(2) || has_decimals(3)) cell.kind = mark == '.' ? point : comma;
  if (has_decimals(3) && is_grouped(text, mark)) cell.kind = mark == '.' ? maybe_point : maybe_comma;
}

inline bool is_boolean(std::string_view text) {
  return equals_ignoring_case(text, "true") || equals_ignoring_case(text, "false");
}

Cell read_cell(std::string_view text);

}  // namespace backflow::csv
