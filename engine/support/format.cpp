#include "format.hpp"

namespace backflow {

std::string vformat_text(std::string_view pattern, std::format_args arguments) {
  return std::vformat(pattern, arguments);
}

std::string join_strings(std::span<const std::string> parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

std::string to_printable(const std::vector<Index>& indices) {
  std::vector<std::string> texts;
  for (const Index index : indices) texts.push_back(std::to_string(index));
  return '[' + join_strings(texts, ", ") + ']';
}

std::string to_printable(const std::vector<std::string>& names) {
  return names.empty() ? "[]" : "[\"" + join_strings(names, "\", \"") + "\"]";
}

}  // namespace backflow
