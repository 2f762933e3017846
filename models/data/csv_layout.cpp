// Works out a file's separator, title rows and header from its first rows.
//
// A row of data is one that fits the table's width, and holds numbers where the other rows do. The header is the row
// of words above the first of those, and only what stands above the header may be passed over as a title.
// Wherever that leaves a choice, the file is rejected, and the message names the option that resolves it.
#include "csv_layout.hpp"

#include <map>
#include <ranges>

namespace backflow::csv {
namespace {

/// A row of the sample. Words and numbers are counted only in the columns that hold numbers.
struct Line : Row {
  Index words = 0, numbers = 0;
  bool is_sparse = false;  // Half of it or more is empty, as in a title.
  bool after_gap = false;  // A blank line comes before it.
};

/// The first rows, as one separator splits them.
struct Sample {
  Sample(std::string_view text, char separator, const CsvOptions& options, std::string_view source)
      : separator(separator) {
    Rows reader(text, 1 + options.skip_lines, separator, options.missing, source);
    const auto wants_more = [&] { return rows.size() < (text.size() - reader.rest().size() < 1 << 20 ? 200U : 8U); };
    try {
      for (Line row; wants_more() && reader.next(row);) rows.push_back(row);
    } catch (const Error& caught) {  // It matters only if this separator wins.
      error = caught.what();
    }
    std::map<std::size_t, Index> votes;
    for (const Line& row : rows) {
      votes[row.cells.size()] += row.count_numbers() > 0 && !row.is_comment() ? 100 : 1;
      if (votes[row.cells.size()] >= votes[width]) width = row.cells.size();
    }
    mark_boolean_names();
    weigh_columns();
    describe_rows();
  }

  bool fits(const Row& row) const { return row.used <= width && row.cells.size() >= width; }

  /// The only `true` or `false` in a column may be its name, as in true,predicted.
  void mark_boolean_names() {
    std::map<std::size_t, std::vector<Cell*>> booleans;
    for (Row& row : rows) {
      for (std::size_t j = 0; j < row.used; ++j) {
        if (is_boolean(row.cells[j].text)) booleans[j].push_back(&row.cells[j]);
      }
    }
    for (const auto& [column, cells] : booleans) {
      if (cells.size() == 1) cells[0]->kind = word;
    }
  }

  void weigh_columns() {
    std::vector<Index> balance(width);
    for (const Row& row : rows) {
      if (!fits(row)) continue;
      ++even_rows;
      most_used = row.count_numbers() > 0 ? std::max(most_used, row.used) : most_used;
      for (std::size_t j = 0; j < width; ++j) {
        balance[j] += 3 * Index{row.cells[j].is_number()} - Index{row.cells[j].kind == word};
        if (row.cells[j].is_number()) number_bytes += std::ssize(row.cells[j].text) + 1;
      }
    }
    for (const Index lead : balance) numeric.push_back(lead >= 0);
  }

  void describe_rows() {
    for (Index line_before = 0; Line& row : rows) {
      for (std::size_t j = 0; j < row.used; ++j) {
        if (fits(row) && !numeric[j]) continue;
        row.words += row.cells[j].kind == word;
        row.numbers += row.cells[j].is_number();
      }
      row.is_sparse = 2 * (row.cells.size() - row.count(missing)) <= most_used;
      row.after_gap = row.line > std::exchange(line_before, row.line) + 1;
    }
  }

  auto score_delimiter() const { return std::tuple(number_bytes > 0, width > 1, even_rows, number_bytes); }

  char separator;
  std::vector<Line> rows;
  std::vector<bool> numeric;
  std::size_t width = 0, most_used = 0;  // The width is that of most rows.
  Index even_rows = 0, number_bytes = 0;
  std::string error;
};

std::vector<double> get_numbers(const Row& row) {
  return {std::from_range, row.cells | std::views::filter(&Cell::is_number) | std::views::transform(&Cell::number)};
}
bool is_consecutive(const Row& row) {
  const std::vector<double> numbers = get_numbers(row);
  return std::ranges::adjacent_find(numbers, [](double a, double b) { return b != a + 1; }) == numbers.end();
}
bool has_only_years(const Row& row) {
  return std::ranges::all_of(get_numbers(row), [](double x) { return x >= 1800 && x <= 2200 && x == std::floor(x); });
}
bool label_has_digit(const Row& row) { return row.cells[0].text.find_first_of("0123456789") != std::string_view::npos; }

/// Whether each number of `row` is of another magnitude than 3/4 of its column, or, with `compares_types`, an integer
/// above only fractions.
bool differs_from_columns(const Row& row, std::span<const Row> records, bool compares_types) {
  for (std::size_t j = 0; j < row.used; ++j) {
    Index value_count = 0, integer_count = 0, similar_count = 0;
    for (const Row& record : records) {
      // The offset gives all small numbers the same magnitude.
      const double ratio = (std::abs(record.cells[j].number) + 100) / (std::abs(row.cells[j].number) + 100);
      value_count += record.cells[j].is_number();
      integer_count += record.cells[j].kind == whole;
      similar_count += ratio > 0.25 && ratio < 4;
    }
    const bool differs_in_type = compares_types && row.cells[j].kind == whole && integer_count == 0;
    if (row.cells[j].is_number() && (value_count == 0 || (!differs_in_type && 4 * similar_count > value_count))) {
      return false;
    }
  }
  return true;
}

/// Whether the first cell looks like those below it: a numbered label, or the start of an arithmetic progression.
bool continues_first_column(const Row& row, std::span<const Row> records) {
  if (!row.cells[0].is_number()) return label_has_digit(row) && label_has_digit(records[0]);
  if (records.size() < 2) return false;
  const double step = records[1].cells[0].number - records[0].cells[0].number;
  return std::abs(records[0].cells[0].number - row.cells[0].number - step) < 0.01 * std::abs(step);
}

enum class RowType : std::uint8_t { record, header, ambiguous };

/// Two or more numbers are a header if they form a sequence, of years or of indices from 0, and differ from their
/// columns. If only one of the two conditions holds, or there is only one number, the row is ambiguous.
RowType classify_row(const Sample& sample, std::size_t index) {
  const auto is_record = [&](const Line& row) { return sample.fits(row) && row.numbers > 0; };
  const Line& row = sample.rows[index];
  const std::vector<Row> records(std::from_range,
                                 sample.rows | std::views::drop(index + 1) | std::views::filter(is_record));
  const std::vector<double> numbers = get_numbers(row);
  const bool is_monotonic = std::ranges::adjacent_find(numbers, std::greater_equal()) == numbers.end() ||
                            std::ranges::adjacent_find(numbers, std::less_equal()) == numbers.end();
  if (!is_record(row) || records.empty() || !is_monotonic) return RowType::record;

  const auto is_common = [&](auto test) { return 2 * std::ranges::count_if(records, test) > std::ssize(records); };
  const bool is_years = has_only_years(row), are_years_rare = is_years && !is_common(has_only_years);
  // The first cell names a column of dates or identifiers, or is empty above row indices.
  const bool names_first_column =
      !row.cells[0].is_number() && !label_has_digit(row) && std::ranges::all_of(records, label_has_digit);
  const bool has_row_indices = row.cells[0].text.empty() && records[0].cells[0].number == 0;
  const bool is_only_consecutive_row = numbers.size() > 2 && is_consecutive(row) && !is_common(is_consecutive);
  const bool starts_with_0_1 = numbers.size() > 1 && numbers[0] == 0 && is_consecutive(row);
  const bool is_indices = starts_with_0_1 && (numbers.size() > 2 || names_first_column);
  const bool resembles_record = continues_first_column(row, records);
  const bool differs = differs_from_columns(row, records, false) ||
                       (is_years ? are_years_rare && is_only_consecutive_row : has_row_indices);
  // Programs print 2.0 as 2, so integers above fractions are weak evidence.
  const bool differs_in_type =
      !resembles_record && (row.used > 2 || starts_with_0_1) && differs_from_columns(row, records, true);
  const bool is_header = is_years ? differs : is_indices && (differs || differs_in_type);
  if (is_header && !resembles_record && numbers.size() > 1 && row.count(whole) == std::ssize(numbers))
    return RowType::header;
  const bool is_sequence =
      are_years_rare || (is_only_consecutive_row && (is_years || numbers[0] == 0 || numbers[0] == 1));
  return is_sequence || differs || differs_in_type || names_first_column ? RowType::ambiguous : RowType::record;
}

/// The first row that is mostly numbers, and not a count of rows or the like above the header; or the end.
std::size_t find_full_row(const Sample& sample) {
  const std::vector<Line>& rows = sample.rows;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Line& row = rows[i];
    const bool is_title =
        row.is_sparse || row.is_comment() || (row.words > 0 && i + 1 < rows.size() && rows[i + 1].numbers == 0);
    if (row.numbers > 0 && row.numbers >= row.words && !is_title && sample.fits(row)) return i;
  }
  return rows.size();
}

/// A single word is a title, except above a single column.
bool could_be_header(const Sample& sample, const Line& row) {
  const std::size_t marks = sample.separator == ' ' && row.cells[0].text == "#" && row.used > sample.width;
  const bool fits = row.used - marks <= sample.width && row.cells.size() - marks >= sample.most_used;
  return row.words > row.numbers && fits && !row.cells[0].text.starts_with("sep=") &&
         (row.used > 1 || sample.width == 1);
}

/// The row of words above the row `full` that names the columns. A later one replaces an earlier one that is a title.
std::optional<std::size_t> find_word_header(const Sample& sample, std::size_t full, std::string_view source) {
  std::optional<std::size_t> header;
  for (std::size_t i = 0; i < full; ++i) {
    const Line& row = sample.rows[i];
    if (!could_be_header(sample, row) || (row.is_comment() && row.used > 1 && sample.rows[i + 1].is_comment()))
      continue;
    const Line* earlier = header ? &sample.rows[*header] : nullptr;
    if (!earlier || earlier->is_sparse || earlier->is_comment() || (row.numbers == 0 && row.used > earlier->used)) {
      header = i;
    } else if (row.after_gap && row.numbers == 0) {
      if (earlier->numbers == 0 && std::ranges::contains(sample.numeric, false)) {
        throw_parse_error(source, row.line,
                          "this row of words could be the header or data; set the option `skip_lines` to start here, "
                          "or list its words in the option `missing`");
      }
      header = i;
    }
  }
  return header;
}

/// The index of the table's first row, and whether that is a header.
std::pair<std::size_t, bool> find_start(const Sample& sample, const CsvOptions& options, std::string_view source) {
  const std::vector<Line>& rows = sample.rows;
  std::size_t first = find_full_row(sample);
  if (first == rows.size()) return {0, options.header.value_or(rows[0].numbers == 0)};
  if (const std::optional<std::size_t> header = find_word_header(sample, first, source)) {
    const bool may_be_title = rows[*header].is_sparse || rows[first].line > rows[*header].line + 1;
    const RowType type = may_be_title && !options.header ? classify_row(sample, first) : RowType::record;
    if (type == RowType::header || (type == RowType::ambiguous && has_only_years(rows[first]))) {
      throw_parse_error(
          source, rows[first].line,
          format_text(
              "if this row is the header, set the option `skip_lines` to {}; if line {} is, set `header` to true",
              rows[first].line - 1, rows[*header].line));
    }
    return {*header, options.header.value_or(true)};
  }

  // Rows with missing cells are data too, if they hold no words where numbers belong.
  while (first > 0 && rows[first - 1].numbers > 0 && rows[first - 1].words == 0) --first;
  const Line* above = first > 0 && !rows[first].after_gap && !rows[first - 1].is_comment() ? &rows[first - 1] : nullptr;
  if (above && sample.fits(*above) && above->words == 0 && !options.header.value_or(false)) {
    if (!options.header) {
      throw_parse_error(source, above->line,
                        "this could be a title, or data with no numbers; set the option `skip_lines` or `header`");
    }
    while (first > 0 && sample.fits(rows[first - 1]) && rows[first - 1].words == 0) --first;
  }
  if (options.header == false) return {first, false};
  // Names that do not fit the columns are still a header, so that the rows below are rejected and not misread.
  const std::size_t max_title_cells = sample.separator == ' ' ? std::max<std::size_t>(sample.width, 3) - 2 : 1;
  if (above && above->used > max_title_cells) return {first - 1, true};

  const RowType type = options.header ? RowType::header : classify_row(sample, first);
  if (type == RowType::header) return {first, true};
  if (rows[first].words > 0 || type == RowType::ambiguous) {
    throw_parse_error(source, rows[first].line, "this row could be the header or data; set the option `header`");
  }
  if (above && !options.separator && sample.separator == ',' && sample.width == 2 && rows[first].count(whole) == 2) {
    throw_parse_error(source, rows[first].line,
                      "this could be two columns, or one with decimal commas; set the option `separator`");
  }
  return {first, false};
}

/// R leaves out the name of a first column of row labels.
bool has_row_labels(const Sample& sample, std::size_t header) {
  if (header + 1 == sample.rows.size() || sample.rows[header].cells.size() + 1 != sample.width) return false;
  const Row& below = sample.rows[header + 1];
  return below.used == sample.width && (!sample.numeric[0] || (below.cells[0].number == 1 && *below.start == '"'));
}

std::vector<std::string> names_in(const Sample& sample, std::size_t header) {
  std::vector<std::string> names(has_row_labels(sample, header) ? 1 : 0);
  for (const Cell& cell : sample.rows[header].cells) {
    std::string& name = names.emplace_back();
    for (std::size_t i = 0; i < cell.text.size(); i += cell.text.substr(i, 2) == "\"\"" ? 2 : 1) name += cell.text[i];
  }
  // NumPy and gnuplot write the header as a comment.
  if (names[0] == "#" && names.size() == sample.width + 1) names.erase(names.begin());
  if (names[0].starts_with("# ")) names[0].erase(0, 2);
  return names;
}

/// Words right under the header, where numbers belong, may be units or may be data.
std::size_t first_row_of_data(const Sample& sample, std::size_t header, const CsvOptions& options,
                              std::string_view source) {
  if (header + 1 == sample.rows.size()) return header + 1;
  const Line& below = sample.rows[header + 1];
  if (options.units_row) return header + 2;
  if (below.numbers == 0 && below.words > 0 && sample.fits(below) && sample.number_bytes > 0) {
    throw_parse_error(
        source, below.line,
        "this row has words and no numbers; if they are units, set the option `units_row`, and else correct them or "
        "list them in the option `missing`");
  }
  return header + 1;
}

}  // namespace

Layout find_layout(std::string_view text, const CsvOptions& options, std::string_view source) {
  std::vector<Sample> samples;
  for (const char separator : options.separator ? std::string(1, options.separator) : ",;\t| ") {
    samples.emplace_back(text, separator, options, source);
  }
  const Sample& sample = *std::ranges::max_element(samples, {}, &Sample::score_delimiter);
  if (!sample.error.empty()) throw Error(sample.error);
  if (sample.rows.empty()) throw_error("read_csv", "{} is empty", source);

  const auto [start, is_header] = find_start(sample, options, source);
  Layout layout{sample.separator, {}, sample.width, sample.width, {}, 0, sample.rows[start].line};
  const std::size_t first = is_header ? first_row_of_data(sample, start, options, source) : start;
  if (first < sample.rows.size()) {
    layout.body = text.substr(sample.rows[first].start - text.data());
    layout.body_line = sample.rows[first].line;
  }
  if (!is_header) return layout;
  layout.names = names_in(sample, start);
  layout.width = layout.names.size();
  const std::size_t unnamed = sample.rows[start].cells.size() - sample.rows[start].used;
  layout.least_width = std::max({layout.width - unnamed, layout.width / 4, 1UZ});
  return layout;
}

}  // namespace backflow::csv
