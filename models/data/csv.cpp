// Reads the rows of a CSV file into columns, on several threads if it is large.
#include "../../engine/primitive/basic_ops.hpp"
#include "../../engine/support/files.hpp"
#include "../../engine/support/floating_point.hpp"
#include "../../engine/support/thread_pool.hpp"
#include "csv_footer.hpp"
#include "csv_layout.hpp"

namespace backflow {
namespace csv {
namespace {

Index count_line_ends(std::string_view text) {
  const Index feeds = std::ranges::count(text, '\n');
  return feeds > 0 ? feeds : std::ranges::count(text, '\r');
}

/// `size` bytes, and then up to a line end that seems to be outside quotes.
std::string_view whole_rows(std::string_view text, std::size_t size) {
  if (size == text.size()) return text;
  auto quotes = std::ranges::count(text.substr(0, size), '"');
  for (; size < text.size() && (text[size] != '\n' || quotes % 2 == 1); ++size) quotes += text[size] == '"';
  return text.substr(0, size + 1);
}

class TableReader {
 public:
  TableReader(const Layout& layout, const CsvOptions& options, std::string_view source)
      : layout_(layout), options_(options), source_(source), tail_start_(find_tail_start()) {}

  std::vector<Column> read(int threads) const {
    std::vector<Part> parts = cut_into_parts(threads);
    try {
      parallel_for(std::ssize(parts), threads, [&](Index i, int) { read(parts[i]); });
    } catch (const Error&) {
      if (threads == 1) throw;
      parts.clear();  // A stray quote, as in 5" pipe, may have put a cut inside a cell.
      return read(1);
    }
    Part& all = parts[0];
    for (Part& part : std::span(parts).subspan(1)) {
      for (std::size_t j = 0; j < layout_.width; ++j) all.columns[j].append(std::exchange(part.columns[j], {}));
      all.tail.append_range(part.tail);
    }
    add_tail(all);
    return std::move(all.columns);
  }

 private:
  /// The lines that one thread reads.
  struct Part {
    std::string_view text;
    Index first_line, lines;
    std::vector<Column> columns{};
    std::vector<Row> tail{};  // The last rows of the file, which may include a footer.
  };

  const char* find_tail_start() const {
    std::string_view above = layout_.body;
    for (Index left = std::max<Index>(options_.footer_rows.value_or(0) + 1, 30); left > 0 && !above.empty(); --left) {
      above = above.substr(0, above.find_last_not_of(" \t\r\n,;|") + 1);
      above = above.substr(0, above.find_last_of("\r\n") + 1);
    }
    return above.data() + above.size();
  }

  std::vector<Part> cut_into_parts(std::size_t count) const {
    std::vector<Part> parts;
    Index line = layout_.body_line;
    for (std::string_view rest = layout_.body; parts.empty() || !rest.empty(); --count) {
      const std::string_view text = whole_rows(rest, rest.size() / count);
      rest.remove_prefix(text.size());
      parts.push_back({text, line, count_line_ends(text)});
      line += parts.back().lines;
    }
    return parts;
  }

  void read(Part& part) const {
    part.columns.resize(layout_.width);
    const Index max_row_count = std::min<Index>(part.lines + 1, part.text.size() / layout_.least_width);
    for (Column& column : part.columns) column.numbers.reserve(max_row_count);
    Rows reader(part.text, part.first_line, layout_.separator, options_.missing, source_);
    for (Row row; reader.next(row);) {
      if (row.start >= tail_start_) {
        part.tail.push_back(row);
      } else {
        add(row, part);
      }
    }
  }

  void add(Row& row, Part& part) const {
    if (!layout_.fits(row)) {
      throw_parse_error(
          source_, row.line,
          format_text("this row has {} cells, but the table that starts on line {} has {} columns; correct the row, or "
                      "set the option `skip_lines` or `footer_rows` if it is not part of the table",
                      row.cells.size(), layout_.first_line, layout_.width));
    }
    row.cells.resize(layout_.width, {{}, NAN, missing});
    for (const Cell* cell = row.cells.data(); Column& column : part.columns) column.add(*cell++, row.line);
  }

  /// Adds the tail, except for the footer. A total is detected after it is added, since that needs the decimal marks.
  void add_tail(Part& all) const {
    std::vector<Row>& tail = all.tail;
    tail.resize(tail.size() - std::min<std::size_t>(tail.size(), options_.footer_rows.value_or(0)));
    std::size_t added_count = 0;
    while (added_count < tail.size() && layout_.fits(tail[added_count])) add(tail[added_count++], all);
    settle_marks(all.columns);
    const std::size_t end =
        options_.footer_rows ? tail.size() : find_footer(tail, added_count, all.columns, layout_, source_);
    if (end > added_count) add(tail[added_count], all);  // Throws, since that row does not fit.
    for (std::size_t i = end; i < added_count; ++i) {
      for (std::size_t j = 0; j < layout_.width; ++j) all.columns[j].remove_last(tail[i].cells[j]);
    }
  }

  /// A column that does not show its decimal mark has that of the others. With no other evidence, 1.234 is a fraction
  /// if commas separate the cells. Otherwise it is one unless the file shows evidence of thousands separators:
  /// semicolons, or a column that mixes it with integers, as in 950 and 1.200.
  void settle_marks(std::vector<Column>& columns) const {
    const auto any = [&](Index (Column::*count)() const) {
      return std::ranges::any_of(columns,
                                 [&](const Column& column) { return !column.is_text() && (column.*count)() > 0; });
    };
    const bool points = any(&Column::points);
    const bool commas = any(&Column::commas);
    const bool may_have_thousands_separator =
        layout_.separator == ';' || std::ranges::any_of(columns, [](const Column& column) {
          return !column.is_text() && column.count(whole) > 0 && column.count(maybe_point) > 0;
        });
    for (Column& column : columns) {
      char mark = (layout_.separator == ',' && layout_.width > 1) || !may_have_thousands_separator ? '.' : '\0';
      if (points != commas) mark = points ? '.' : ',';
      if (column.points() + column.commas() > 0) mark = column.commas() > column.points() ? ',' : '.';
      column.mark_fault = column.settle(options_.decimal ? options_.decimal : mark, options_.decimal != 0);
    }
  }

  const Layout& layout_;
  const CsvOptions& options_;
  std::string_view source_;
  const char* tail_start_;
};

}  // namespace
}  // namespace csv

Table parse_csv(std::string_view text, const CsvOptions& options, const std::string& source) try {
  const FloatingPointGuard floating_point;  // Missing cells are NaN, and comparing one raises an exception.
  if (options.decimal && options.decimal != '.' && options.decimal != ',') {
    throw_error("read_csv", "the option `decimal` takes '.' or ','");
  }
  if (options.footer_rows.value_or(0) < 0) throw_error("read_csv", "the option `footer_rows` must not be negative");
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") || text.substr(0, 1024).contains('\0')) {
    throw_error("read_csv", "{} is UTF-16, or contains NUL bytes; save it as CSV in UTF-8", source);
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  csv::Rows skipper(text, 1, ',', {}, source);
  for (Index i = 0; i < options.skip_lines && !skipper.rest().empty(); ++i) skipper.skip_line();

  const csv::Layout layout = csv::find_layout(skipper.rest(), options, source);
  const int threads = choose_thread_count(static_cast<double>(layout.body.size()));
  std::vector<csv::Column> read = csv::TableReader(layout, options, source).read(threads);
  const auto is_padding = [&](std::size_t j) {
    return (layout.names.empty() || layout.names[j].empty()) && read[j].count(csv::word) + read[j].count_numbers() == 0;
  };
  while (read.size() > 1 && is_padding(read.size() - 1)) read.pop_back();

  std::vector<Table::Column> columns;
  for (csv::Column& column : read) {
    const std::size_t number = columns.size() + 1;
    const std::string name = layout.names.empty() ? std::to_string(number) : layout.names[number - 1];
    const auto [kind, why] = column.find_fault();
    const auto& [count, line, cell] = column.tallies[kind];
    const std::string fault = why.empty() ? ""
                                          : format_text("[read_csv] {}, line {}, column {} (\"{}\"): \"{}\" {}", source,
                                                        line, number, name, cell.substr(0, 60), why);
    columns.push_back({name, array(std::exchange(column.numbers, {})), fault, column.is_text()});
  }
  return Table(std::move(columns));
} catch (const std::bad_alloc&) {
  throw_out_of_memory("read_csv");
}

Table read_csv(const std::string& path, const CsvOptions& options) {
  return parse_csv(read_file(path, "read_csv"), options, path);
}

}  // namespace backflow
