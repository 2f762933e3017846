// Finds the totals and notes that follow the records of a CSV file.
#pragma once

#include "csv_column.hpp"
#include "csv_layout.hpp"

namespace backflow::csv {

/// The index in `tail`, the last rows of the file, at which the footer starts; or its size. `columns` ends with the
/// first `added_count` of those rows. Throws if a row could be either a total or a record.
std::size_t find_footer(std::span<const Row> tail, std::size_t added_count, std::span<const Column> columns,
                        const Layout& layout, std::string_view source);

}  // namespace backflow::csv
