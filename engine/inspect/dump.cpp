#include <sstream>

#include "../support/files.hpp"
#include "../support/throw_error.hpp"
#include "gradient_snapshot.hpp"
#include "viewer_files.hpp"

namespace backflow {

std::string to_html(const Value& value, const DumpOptions& options) {
  std::ostringstream out;
  const std::string_view marker = "<!-- graph and viewer -->";
  const std::size_t marker_position = page_html.find(marker);
  out << page_html.substr(0, marker_position) << "<style>\n" << style_css << "</style>\n";
  out << R"(<script id="graph" type="application/json">)";
  write_json(GradientSnapshot(value, "dump"), {options.max_elements, true}, out, true);
  out << "</script>\n<script>\n" << viewer_scripts << "</script>" << page_html.substr(marker_position + marker.size());
  return std::move(out).str();
}

void dump(const Value& value, const std::string& path, const DumpOptions& options) {
  const auto write = [&](const std::function<void(std::ostream&)>& contents) { write_file(path, "dump", contents); };
  if (path.ends_with(".html")) return write([&](auto& out) { out << to_html(value, options); });
  if (path.ends_with(".json")) {
    return write([&](auto& out) { write_json(GradientSnapshot(value, "dump"), options, out, false); });
  }
  if (path.ends_with(".dot")) return write([&](auto& out) { write_dot(GradientSnapshot(value, "dump"), out); });
  throw_error("dump", "cannot infer the format of {}; the path must end in .json, .dot or .html", path);
}

Scope::Scope(const std::string& name)
    : parent_(context.scope), path_(IntrusivePtr<const ScopePath>::make(parent_ ? parent_->text + '/' + name : name)) {
  context.scope = path_.get();
}

Scope::~Scope() { context.scope = parent_; }

}  // namespace backflow
