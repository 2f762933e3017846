// A row is a total if it has a unique label that says so, and each of its numbers is its column's sum. With only one
// of the two, a last row is an error. Trailing text is a note if it cannot be a record. All other rows are records.
#include "csv_footer.hpp"

#include <ranges>

namespace backflow::csv {
namespace {

bool is_total_label(const Cell& cell) {
  constexpr auto labels =
      std::to_array<std::string_view>({"total",     "totals", "grand total", "subtotal", "sum",  "summe", "gesamt",
                                       "insgesamt", "totale", "totaal",      "somme",    "suma", "summa", "razem",
                                       "toplam",    "Итого",  "Всего",       "合计",     "合計", "总计",  "합계"});
  const std::string_view text = cell.text.substr(0, cell.text.find_last_not_of(':') + 1);
  return std::ranges::any_of(labels, [&](std::string_view label) { return equals_ignoring_case(text, label); });
}

/// A label that occurs in another row of the column is a category.
bool is_unique(const Row& row, std::size_t column, std::span<const Row> tail, const Layout& layout,
               std::string_view source) {
  const std::string_view label = row.cells[column].text;
  const auto is_duplicate = [&](const Row& other) {
    return other.start != row.start && column < other.used && other.cells[column].text == label;
  };
  // These two cases avoid parsing the body again.
  if (std::ranges::any_of(tail, is_duplicate)) return false;
  if (layout.body.find(label) == layout.body.rfind(label)) return true;
  Rows reader(layout.body, layout.body_line, layout.separator, {}, source);
  for (Row other; reader.next(other);) {
    if (is_duplicate(other)) return false;
  }
  return true;
}

/// The printed digits as an integer: 123450 for 1,234.50.
double parse_significand(std::string_view text) {
  double significand = 0;
  for (const char c : text.substr(0, text.find_first_of("eE"))) {
    if (c >= '0' && c <= '9') significand = 10 * significand + (c - '0');
  }
  return significand;
}

struct SumCheck {
  bool all_match = true;
  bool has_two_terms = false;   // Some column has two nonzero terms.
  bool has_two_digits = false;  // Some number is printed with two significant digits.
  bool is_significant = false;  // Some column matches in a way that ordinary records do not.
};

/// Compares each number of `row` with the sum of the first `row_index` numbers of its column.
SumCheck check_sums(const Row& row, std::size_t row_index, std::span<const Column> columns) {
  SumCheck check;
  for (const auto& [cell, column] : std::views::zip(row.cells, columns)) {
    if (!cell.is_number() || !column.mark_fault.why.empty()) continue;
    double sum = 0, max_term = 0, term_count = 0;
    for (const double term : std::span(column.numbers).first(row_index)) {
      if (std::isnan(term) || term == 0) continue;
      sum += term;
      max_term = std::max(max_term, std::abs(term));
      ++term_count;
    }
    const double total = std::abs(column.numbers[row_index]), error = std::abs(column.numbers[row_index] - sum);
    const double significand = parse_significand(cell.text), last_digit = significand > 0 ? total / significand : 0;
    // The rounding errors of n terms grow as sqrt(n). Integers are usually exact, so their relative limit is lower.
    const double term_rounding = std::min(last_digit * std::sqrt(term_count), (last_digit < 0.5 ? 0.05 : 0.01) * total);
    const bool is_exact = error <= 1e-13 * term_count * max_term && std::isfinite(error);
    check.all_match &= is_exact || error <= std::max(last_digit / 2, term_rounding);
    check.has_two_digits |= significand >= 10;
    check.has_two_terms |= term_count >= 2;
    // Records such as 10, 20, 30 match by coincidence, and a series that doubles always matches approximately.
    const bool has_three_digits = significand > 100 && std::fmod(significand, 10) != 0;
    const bool is_close = is_exact || (error <= 0.01 * total && error <= term_rounding && total != 2 * max_term);
    check.is_significant |= is_close && total > max_term && term_count >= (has_three_digits ? 2 : 3);
  }
  return check;
}

/// Whether `row` is text that cannot be a record: it is prose with the wrong cell count, or starts in a column of
/// numbers.
bool is_note(const Row& row, bool follows_blank_line, const Column& first_column, const Layout& layout) {
  if (row.cells[0].kind != word) return false;
  const std::string_view text = row.cells[0].text;
  const bool has_heading = text.ends_with(':') || text.starts_with("# ") || (follows_blank_line && text.contains(": "));
  const bool is_marked =
      has_heading || row.is_comment() || text.starts_with('*') || text.starts_with("```") || text.contains(": ");
  if (!is_marked && !text.contains(' ')) return false;  // One word may be a truncated or mistyped record.
  if (!layout.fits(row)) {                              // Two words may be a name or a timestamp.
    return row.count_numbers() > 0 ? has_heading : is_marked || follows_blank_line || std::ranges::count(text, ' ') > 1;
  }
  const bool is_only_text = row.used == 1 && (layout.width > 1 || text.contains(": "));
  return row.count_numbers() == 0 && !first_column.is_text() && (row.is_comment() || is_only_text);
}

}  // namespace

std::size_t find_footer(std::span<const Row> tail, std::size_t added_count, std::span<const Column> columns,
                        const Layout& layout, std::string_view source) {
  std::size_t end = tail.size();
  while (end > 1 && is_note(tail[end - 1], tail[end - 1].line > tail[end - 2].line + 1, columns[0], layout)) --end;

  const auto has_numbers = [](const Row& row) { return row.count_numbers() > 0; };
  std::size_t records_below = std::ranges::count_if(tail.first(end), has_numbers);
  for (std::size_t i = 0; i < std::min(end, added_count); ++i) {
    const Row& row = tail[i];
    const std::size_t row_index = columns[0].numbers.size() - added_count + i;
    records_below -= has_numbers(row);
    const auto label = std::ranges::find_if(row.cells, is_total_label);
    const bool is_labelled =
        label != row.cells.end() && is_unique(row, label - row.cells.begin(), tail, layout, source);
    if (row_index == 0 || (!is_labelled && records_below > 0)) continue;

    const SumCheck sums = check_sums(row, row_index, columns);
    const bool is_sum = sums.all_match && sums.has_two_terms;
    if (is_labelled && is_sum) {
      const bool ends_table = records_below <= row_index && !equals_ignoring_case(label->text, "subtotal");
      if (records_below == 0 || (ends_table && sums.is_significant && sums.has_two_digits)) return i;
    }
    if (is_labelled ? records_below == 0 || is_sum || sums.is_significant : is_sum && sums.is_significant) {
      throw_parse_error(source, row.line,
                        format_text("this row may be a record or a total of the rows above it; set the option "
                                    "`footer_rows` to {} to drop it and the rows below it, or to {} to keep it",
                                    tail.size() - i, tail.size() - end));
    }
  }
  return end;
}

}  // namespace backflow::csv
