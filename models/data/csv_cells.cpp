#include "csv_cells.hpp"

#include <algorithm>
#include <array>
#include <string>

namespace backflow::csv {
namespace {

bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

/// A quick way out for names, dates and times: they start with a letter, though not as inf or nan do, or have a
/// sign where no number has one.
bool is_plainly_text(std::string_view text) {
  if (is_letter(text[0])) return (text[0] | 0x20) != 'i' && (text[0] | 0x20) != 'n';
  const auto is_sign = [](char before, char c) { return c == '/' || c == ':' || (c == '-' && !is_letter(before)); };
  return std::ranges::adjacent_find(text, is_sign) != text.end();
}

/// A number with one decimal mark at most, of either kind.
Cell read_simple(std::string_view text) {
  Cell cell;
  read_leading_number(text, text.find(',') == text.npos ? '.' : ',', cell);
  const bool overflows = std::isinf(cell.number) && text.find_first_of("iI") == text.npos;
  if (cell.text.size() != text.size() || text.empty() || text.ends_with(',') || overflows) return {text};
  return std::isnan(cell.number) ? Cell{text, NAN, missing} : cell;
}

/// A number with a plus or a typographer's minus, or with its thousands in groups.
Cell parse_formatted_number(std::string_view original) {
  std::string text(original);
  if (text[0] == '+' && text[1] != '-') text.erase(0, 1);
  for (const auto& [typographic, plain] :
       {std::pair<std::string_view, char>{"\u2212", '-'}, {"\u00A0", ' '}, {"\u202F", ' '}, {"'", ' '}}) {
    for (std::size_t i = 0; (i = text.find(typographic, i)) != text.npos;)
      text.replace(i, typographic.size(), 1, plain);
  }
  if (const Cell cell = read_simple(text); cell.kind != word) return {original, cell.number, cell.kind};
  for (const auto& [group, marks] : {std::pair{' ', ".,"}, {',', "."}, {'.', ","}}) {
    if (!is_grouped(std::string_view(text).substr(0, text.find_last_of(marks)), group)) continue;
    std::erase(text, group);
    const Cell cell = read_simple(text);
    const Kind grouped = group == ',' ? grouped_point : grouped_comma;
    return {original, cell.number, cell.kind == word || group == ' ' ? cell.kind : grouped};
  }
  return {original};
}

}  // namespace

Cell read_cell(std::string_view text) {
  constexpr std::array<std::string_view, 9> absent{"", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "<NA>", "?"};
  if (text.size() <= 4 && std::ranges::contains(absent, text)) return {text, NAN, missing};
  if (is_boolean(text)) return {text, text.size() == 4 ? 1.0 : 0.0, boolean};
  if (is_plainly_text(text)) return {text};
  const Cell simple = read_simple(text);
  return simple.kind == word && text.size() < 100 && !is_letter(text.back()) ? parse_formatted_number(text) : simple;
}

}  // namespace backflow::csv
