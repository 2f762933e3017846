#include "document.hpp"

#include <bit>
#include <nlohmann/json.hpp>

#include "../../engine/support/throw_error.hpp"

namespace backflow::checkpoint {
namespace {

constexpr int max_json_depth = 16;

/// FNV-1a, on 64-bit words, with a rotation so that the high bits reach the low ones too.
class Checksum {
 public:
  void add_word(std::uint64_t word) { hash_ = std::rotl((hash_ ^ word) * 0x100000001B3, 29); }
  void add_number(double number) { add_word(std::bit_cast<std::uint64_t>(number + 0.0)); }

  void add_text(std::string_view text) {
    add_word(text.size());
    for (const unsigned char byte : text) add_word(byte);
  }

  void add_json(const Json& json) {
    if (json.is_number()) return add_number(json.get<double>());
    if (!json.is_structured()) return add_text(text_of(json));
    for (auto item = json.begin(); item != json.end(); ++item) {
      if (json.is_object() && item.key() == "checksum") continue;
      if (json.is_object()) add_text(item.key());
      add_json(*item);
    }
    add_word(0);
  }

  std::string text() const { return format_text("{:016x}", hash_); }

 private:
  std::uint64_t hash_ = 0xCBF29CE484222325;
};

struct JsonCost {
  Index max_depth = 0;
  std::size_t max_bytes = 0;  // It bounds the memory to parse the text, and to destroy the result.
};

JsonCost estimate_cost(std::string_view text) {
  JsonCost cost{.max_bytes = text.size()};
  Index depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    depth += int{c == '[' || c == '{'} - int{c == ']' || c == '}'};
    cost.max_depth = std::max(cost.max_depth, depth);
    if (cost.max_depth > max_json_depth) break;
    if (c == ',') cost.max_bytes += 4 * sizeof(Json);
    if (c == '[' || c == '{' || c == ':' || c == '"') cost.max_bytes += 128;
  }
  return cost;
}

}  // namespace

std::string checksum_of(const Document& document) {
  Checksum checksum;
  checksum.add_json(document.json);
  for (const auto& [key, tensor] : document.tensors) {
    for (const double number : tensor.to_vector()) checksum.add_number(number);
  }
  return checksum.text();
}

std::string text_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json parse(std::string_view text, const std::string& path) {
  const JsonCost cost = estimate_cost(text);
  if (cost.max_depth > max_json_depth) refuse_damaged(path, "its JSON is nested deeper than the limit of 16");
  // Json's destructor allocates, so running out of memory during the parse would terminate the process.
  void* const volatile reserved = ::operator new(cost.max_bytes);
  ::operator delete(reserved);
  return Json::parse(text.begin(), text.end());
}

Shape sizes_in(const Json& list, const std::string& path) {
  if (!list.is_array() || !std::ranges::all_of(list, &Json::is_number_unsigned)) {
    refuse_damaged(path, "a size is not a whole number");
  }
  return list.get<Shape>();
}

void refuse_damaged(const std::string& path, std::string_view why) {
  throw_error("load", "{} is damaged or cut short: {}", path, why.substr(0, 300));
}

}  // namespace backflow::checkpoint
