#pragma once

#include "error.hpp"
#include "format.hpp"

namespace backflow {

[[noreturn]] void throw_error_message(std::string_view op, std::string_view message);
/// It allocates nothing. `bytes` is the size of the failed request, or 0 if that is unknown.
[[noreturn]] void throw_out_of_memory(std::string_view op, Index bytes = 0);

/// Throws an Error that reads "[op] message".
template <class... Arguments>
[[noreturn, gnu::cold, gnu::noinline]] void throw_error(std::string_view op, FormatString<Arguments...> message,
                                                        const Arguments&... arguments) {
  throw_error_message(op, format_text<Arguments...>(message, arguments...));
}

}  // namespace backflow
