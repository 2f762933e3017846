#pragma once

#include "csv_rows.hpp"

namespace backflow::csv {

/// Where the table lies in a text.
struct Layout {
  bool fits(const Row& row) const { return row.cells.size() >= least_width && row.used <= width; }

  char separator;
  std::vector<std::string> names;  // There is one for each column, or none if there is no header.
  std::size_t width, least_width;  // A row may leave out the unnamed columns at the end.
  std::string_view body;           // It starts at the first row of data.
  Index body_line, first_line;     // The first line is the header's, if there is one.
};

Layout find_layout(std::string_view text, const CsvOptions& options, std::string_view source);

}  // namespace backflow::csv
