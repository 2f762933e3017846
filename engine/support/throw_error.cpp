#include "throw_error.hpp"

#include <array>
#include <cstdio>

namespace backflow {
namespace {

/// It stores its message inline, since allocating a string may fail too.
struct OutOfMemory final : Error {
  OutOfMemory() : Error("") {}
  const char* what() const noexcept override { return message.data(); }
  std::array<char, 192> message{};
};

}  // namespace

void throw_out_of_memory(std::string_view op, Index bytes) {
  std::array<char, 32> amount{"enough memory"};
  if (bytes > 0) std::snprintf(amount.data(), amount.size(), "%lld bytes", static_cast<long long>(bytes));
  OutOfMemory error;
  std::snprintf(error.message.data(), error.message.size(),
                "[%.*s] cannot allocate %s; use smaller inputs, or release values whose graphs are no longer needed",
                static_cast<int>(op.size()), op.data(), amount.data());
  throw OutOfMemory(error);
}

void throw_error_message(std::string_view op, std::string_view message) {
  throw Error(format_text("[{}] {}", op, message));
}

}  // namespace backflow
