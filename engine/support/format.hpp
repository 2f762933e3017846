// std::format takes seconds to compile, so all calls go through one function.
#pragma once

#include <format>
#include <span>
#include <string>
#include <vector>

#include "index.hpp"

namespace backflow {

std::string vformat_text(std::string_view pattern, std::format_args arguments);

/// Lists are formatted as [2, 3] and ["a", "b"], and other types as std::format does.
std::string to_printable(const std::vector<Index>& indices);
std::string to_printable(const std::vector<std::string>& names);
template <class T>
const T& to_printable(const T& other) {
  return other;
}
template <class... Arguments>
using FormatString =
    std::format_string<const std::remove_cvref_t<decltype(to_printable(std::declval<Arguments>()))>&...>;

template <class... Arguments>
std::string format_text(FormatString<Arguments...> pattern, const Arguments&... arguments) {
  const auto format = [&](const auto&... printables) {
    return vformat_text(pattern.get(), std::make_format_args(printables...));
  };
  return format(to_printable(arguments)...);
}

std::string join_strings(std::span<const std::string> parts, std::string_view separator);

}  // namespace backflow
