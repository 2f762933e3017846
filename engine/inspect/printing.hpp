// Values as text, through streams and std::format.
#pragma once

#include <format>
#include <iosfwd>

#include "../parameter.hpp"

namespace backflow {

std::ostream& operator<<(std::ostream& out, const Value& value);

/// The value as text, with each element formatted by a specification such as ".3f".
std::string format_elements(const Value& value, std::string_view specification);

}  // namespace backflow

template <class T>
  requires std::same_as<T, backflow::Value> || std::same_as<T, backflow::Parameter>
struct std::formatter<T, char> {  // NOLINT(bugprone-std-namespace-modification): this is how the standard is extended.
  constexpr auto parse(auto& context) {
    auto end = context.begin();
    while (end != context.end() && *end != '}') ++end;
    specification = {context.begin(), end};
    return end;
  }
  auto format(const T& value, auto& context) const {
    auto out = context.out();
    for (const char c : backflow::format_elements(value, specification)) *out++ = c;
    return out;
  }

  std::string_view specification;
};
