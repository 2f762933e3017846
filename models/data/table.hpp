#pragma once

#include <optional>

#include "../../engine/node.hpp"

namespace backflow {

/// Named columns of numbers, in which a missing cell is NaN.
class Table {
 public:
  struct Column {
    std::string name;
    Value numbers;        // It has the shape [rows].
    std::string fault{};  // If it is no column of numbers, this is the error for whoever uses it.
    bool is_text = false;
  };

  explicit Table(std::vector<Column> columns);

  Index rows() const { return rows_; }
  std::vector<std::string> names() const;
  /// All but those of text columns.
  std::vector<std::string> numeric_names() const;
  const std::vector<Column>& columns() const { return columns_; }

  /// The index, from 0, of the column with this name: as written, or else in any letter case, or else by its
  /// position from 1. A position applies only if no name is a number.
  Index find(std::string_view name) const;
  Value operator[](std::string_view name) const { return column(find(name)); }
  Value column(Index index) const;
  /// Of shape [rows, names].
  Value matrix(const std::vector<std::string>& names) const;

  Table take_rows(const Value& indices) const;
  /// Without the rows that lack a number in any of these columns, or by default in any column that is not text.
  Table drop_incomplete(const std::vector<std::string>& names = {}) const;

 private:
  std::vector<Column> columns_;
  Index rows_;
};

/// The reader works all of this out by itself, and says so where a file leaves it open.
struct CsvOptions {
  char separator = 0;  // ' ' stands for any run of spaces and tabs.
  char decimal = 0;    // It is '.' or ','; the other may then group thousands.
  std::optional<bool> header{};
  Index skip_lines = 0;
  std::vector<std::string> missing{};  // These count besides empty cells, NA, N/A, #N/A, NaN, null and ?.
  bool units_row = false;              // The row under the header holds units, and is passed over.
  std::optional<Index> footer_rows{};  // The number of rows to drop at the end; all others are records.
};

Table read_csv(const std::string& path, const CsvOptions& options = {});
/// `source` names the text in errors.
Table parse_csv(std::string_view text, const CsvOptions& options = {}, const std::string& source = "text");

/// The names of the Table columns that x was made from, or none if it does not come from one.
std::vector<std::string> column_names(const Value& x);

/// What models ask of their data: throws if it is empty, or names the column and row of a missing or infinite number.
void require_complete(const Value& data, std::string_view op, std::string_view role);
/// The same for x and y, which must also have equally many rows.
void require_examples(const Value& x, const Value& y, std::string_view op);

}  // namespace backflow
