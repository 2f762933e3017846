#pragma once

#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>

namespace backflow {

std::string read_file(const std::string& path, std::string_view op);

/// Writes a file atomically: on any failure, an existing file at `path` is unchanged.
void write_file(const std::string& path, std::string_view op, const std::function<void(std::ostream&)>& write);

}  // namespace backflow
