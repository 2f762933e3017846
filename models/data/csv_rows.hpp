// Splits the text of a CSV file into rows of cells.
#pragma once

#include <algorithm>
#include <array>

#include "../../engine/support/throw_error.hpp"
#include "csv_cells.hpp"
#include "table.hpp"

namespace backflow::csv {

constexpr std::size_t max_cell_bytes = 1 << 20, max_column_count = 100'000;

[[noreturn]] inline void throw_parse_error(std::string_view source, Index line, std::string_view why) {
  throw_error("read_csv", "{}, line {}: {}", source, line, why);
}

struct Row {
  Index count(Kind kind) const { return std::ranges::count(cells, kind, &Cell::kind); }
  Index count_numbers() const { return std::ranges::count_if(cells, &Cell::is_number); }
  bool is_comment() const {
    const std::string_view text = cells[0].text;
    const bool is_error_value = !text.contains(' ') && (text.ends_with('!') || text.ends_with('?'));  // As #DIV/0! is.
    return (text.starts_with('#') && !is_error_value) || text.starts_with("sep=");
  }

  std::vector<Cell> cells;
  std::size_t used = 0;  // It counts the cells up to the last that is not empty.
  const char* start = nullptr;
  Index line = 0;
};

class Rows {
 public:
  Rows(std::string_view text, Index line, char separator, std::span<const std::string> missing_words,
       std::string_view source)
      : at_(text.data()),
        end_(at_ + text.size()),
        line_(line),
        separator_(separator),
        missing_(missing_words),
        source_(source) {
    for (const char c : {'\n', '\r', separator, separator == ' ' ? '\t' : separator}) {
      ends_cell_[static_cast<unsigned char>(c)] = true;
    }
  }

  /// Reads the next row that is not blank, and returns false if there is none. A line of just "" is not blank: that
  /// is how a table of one column spells a missing cell.
  bool next(Row& row) {
    for (row.used = 0; row.used == 0 && at_ != end_; skip_line()) {
      read_line(row);
      if (row.cells.size() == 1 && *row.start == '"') row.used = 1;
    }
    for (const std::string& text : missing_) {
      for (Cell& cell : row.cells) cell = cell.text == text ? Cell{cell.text, NAN, missing} : cell;
    }
    return row.used > 0;
  }

  void skip_line() {
    while (!at_line_end()) ++at_;
    if (rest().starts_with("\r\n")) ++at_;
    if (at_ != end_) ++at_;
    ++line_;
  }
  std::string_view rest() const { return {at_, end_}; }

 private:
  bool at_line_end() const { return at_ == end_ || *at_ == '\n' || *at_ == '\r'; }
  bool at_cell_end() const { return at_ == end_ || ends_cell_[static_cast<unsigned char>(*at_)]; }
  void skip_blanks() {
    while (at_ != end_ && (*at_ == ' ' || (*at_ == '\t' && separator_ != '\t'))) ++at_;
  }

  static std::string_view trimmed(const char* first, const char* last) {
    while (first != last && (last[-1] == ' ' || last[-1] == '\t')) --last;
    while (first != last && *first == ' ') ++first;
    return {first, last};
  }

  void read_line(Row& row) {
    row.cells.clear();
    row.start = at_;
    row.line = line_;
    for (;; ++at_) {
      skip_blanks();
      if (separator_ == ' ' && at_line_end()) return;
      if (row.cells.size() == max_column_count) {
        throw_parse_error(source_, row.line, "there are more columns than the limit of 100,000");
      }
      Cell& cell = row.cells.emplace_back();
      read(cell);
      if (cell.text.size() > max_cell_bytes)
        throw_parse_error(source_, row.line, "a cell is longer than the limit of 1 MiB");
      if (!cell.text.empty()) row.used = row.cells.size();
      if (at_line_end()) return;
    }
  }

  /// Most cells are numbers with the same decimal mark as the last, and reading one finds its end as well.
  void read(Cell& cell) {
    if (at_cell_end()) {
      cell.kind = missing;
      return;
    }
    const char* const first = at_;
    const bool is_quoted = *at_ == '"';
    const std::string_view text = is_quoted ? quoted() : rest();
    if (*first <= '9') {  // It does not start with a letter.
      read_leading_number(text, mark_, cell);
      if (!is_quoted) at_ += cell.text.size();
      if ((is_quoted ? cell.text.size() == text.size() : at_cell_end()) && std::isfinite(cell.number)) return;
    }
    while (!at_cell_end()) ++at_;
    new (&cell) Cell(read_cell(is_quoted ? text : trimmed(first, at_)));  // A copy would have to wait for its parts.
    if ((cell.kind == point || cell.kind == comma) && separator_ != ',') mark_ = cell.kind == point ? '.' : ',';
  }

  std::string_view quoted() {
    const char* const first = ++at_;
    const Index first_line = line_;
    for (; at_ != end_; ++at_) {
      if (*at_ == '"' && !rest().starts_with("\"\"")) break;
      if (*at_ == '"') ++at_;  // A doubled quote stands for one.
      line_ += *at_ == '\r' || (*at_ == '\n' && at_[-1] != '\r');
    }
    if (at_ == end_) throw_parse_error(source_, first_line, "a quote opens here and is never closed");
    const char* const last = at_++;
    if (separator_ != ' ') skip_blanks();
    if (at_cell_end()) return trimmed(first, last);
    if (line_ != first_line)
      throw_parse_error(source_, first_line, "a quote opens here and is not closed at the end of a cell");
    while (!at_cell_end()) ++at_;
    return {first - 1, at_};  // The quotes are part of the text, as in "big" house.
  }

  const char *at_, *end_;
  Index line_;
  char separator_, mark_ = '.';
  std::span<const std::string> missing_;
  std::string_view source_;
  std::array<bool, 256> ends_cell_{};
};

}  // namespace backflow::csv
