#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "../../engine/node.hpp"

namespace backflow::checkpoint {

using Json = nlohmann::json;
using Tensors = std::map<std::string, Value>;

/// A file's contents, in either format. In safetensors, each tensor's entry has a "key" in place of its "values".
struct Document {
  Json json;  // It is null for a safetensors file that another program wrote.
  Tensors tensors{};
  bool is_from_safetensors = false;
};

inline bool is_safetensors(std::string_view path) { return path.ends_with(".safetensors"); }

void write_safetensors(const std::string& path, const Document& document);
Document read_safetensors(const std::string& path);

/// A hash of what a document means, so that reformatting its JSON changes nothing. It leaves out the checksum's field.
std::string checksum_of(const Document& document);

/// Bytes that are not UTF-8 become U+FFFD.
std::string text_of(const Json& json);
/// Parses JSON, but refuses it first if it is nested deeper than any checkpoint.
Json parse(std::string_view text, const std::string& path);
Shape sizes_in(const Json& list, const std::string& path);

[[noreturn]] void refuse_damaged(const std::string& path, std::string_view why);

}  // namespace backflow::checkpoint
