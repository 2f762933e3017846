// Gathers a column's numbers, and then settles its decimal mark or finds what is wrong with it.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "../../engine/support/throw_error.hpp"
#include "csv_cells.hpp"

namespace backflow::csv {

struct Column {
  /// How many cells there are of a kind, and the first of them.
  struct Tally {
    Index count = 0, line = 0;
    std::string_view text;
  };
  /// A kind of cell that keeps the column from being read as numbers, and why.
  struct Fault {
    Kind kind = word;
    std::string why;
  };

  void add(const Cell& cell, Index line) {
    if (cell.kind == maybe_point || cell.kind == maybe_comma) {
      ambiguous_rows[cell.kind == maybe_comma].push_back(numbers.size());
    }
    numbers.push_back(cell.number);
    if (cell.kind != missing && tallies[cell.kind].count++ == 0) tallies[cell.kind] = {1, line, cell.text};
  }

  void remove_last(const Cell& cell) {
    numbers.pop_back();
    if (cell.kind != missing) --tallies[cell.kind].count;
  }

  /// Takes on the rows that were read further down.
  void append(const Column& next) {
    for (const int i : {0, 1}) {
      for (const std::size_t row : next.ambiguous_rows[i]) ambiguous_rows[i].push_back(numbers.size() + row);
    }
    for (int kind = 0; kind < kinds; ++kind) {
      const Index both = count(Kind(kind)) + next.count(Kind(kind));
      if (tallies[kind].count == 0) tallies[kind] = next.tallies[kind];
      tallies[kind].count = both;
    }
    numbers.append_range(next.numbers);
  }

  Index count(Kind kind) const { return tallies[kind].count; }
  Index points() const { return count(point) + count(grouped_point); }
  Index commas() const { return count(comma) + count(grouped_comma); }
  Index count_numbers() const {
    return count(whole) + count(boolean) + points() + commas() + count(maybe_point) + count(maybe_comma);
  }
  bool is_text() const { return count(word) > count_numbers(); }

  /// Reads the numbers with this decimal mark, which is 0 if it is unknown.
  Fault settle(char mark, bool declared) {
    for (const Kind kind : mark == ',' ? std::array{point, grouped_point} : std::array{comma, grouped_comma}) {
      if (count(kind) > 0) {
        return {kind, format_text("does not go with the decimal mark '{}' of the rest; correct it", mark)};
      }
    }
    for (const auto& [kind, symbol] : {std::pair{maybe_point, '.'}, {maybe_comma, ','}}) {
      if (count(kind) == 0 || symbol == mark) continue;
      if (!declared && count(grouped_point) + count(grouped_comma) == 0) {
        return {kind, "could have a decimal mark or a thousands separator; set the option `decimal` to '.' or ','"};
      }
      for (const std::size_t row : ambiguous_rows[kind == maybe_comma]) numbers[row] = std::round(1000 * numbers[row]);
    }
    return {};
  }

  Fault find_fault() const {
    if (is_text()) return {word, "is not a number, and most of the column is text"};
    if (count(word) > 0) return {word, "is not a number; correct it, or list it in the option `missing`"};
    if (count(boolean) > 0 && count(boolean) < count_numbers()) {
      return {boolean, "is a boolean in a column of numbers; correct it, or list it in the option `missing`"};
    }
    return mark_fault;
  }

  std::vector<double> numbers;
  std::array<std::vector<std::size_t>, 2>
      ambiguous_rows;  // These are the rows of those with a point, and with a comma.
  std::array<Tally, kinds> tallies;
  Fault mark_fault;  // It is what `settle` found.
};

}  // namespace backflow::csv
