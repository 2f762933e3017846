// A safetensors file is the length of its header, in 8 bytes; that header, as JSON; and then the tensors' bytes, with
// no gaps. All numbers are little-endian.
#include <bit>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <ostream>

#include "../../engine/primitive/basic_ops.hpp"
#include "../../engine/support/files.hpp"
#include "../../engine/support/throw_error.hpp"
#include "document.hpp"

namespace backflow::checkpoint {
namespace {

static_assert(std::endian::native == std::endian::little);
constexpr std::uint64_t longest_header = 100'000'000;

float from_f16(std::uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  float size = std::ldexp(static_cast<float>(exponent == 0 ? fraction : 1024 + fraction), std::max(exponent, 1) - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return bits >> 15 ? -size : size;
}

float from_bf16(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

template <class Stored>
double from_integer(Stored integer) {
  if (std::cmp_greater(integer, Index{1} << 53) || std::cmp_less(integer, -(Index{1} << 53))) {
    throw_error("load", "the integer {} is too large for f64 to hold exactly", integer);
  }
  return static_cast<double>(integer);
}

template <class Stored, auto convert>
Value decode(std::string_view bytes, const Shape& shape) {
  std::vector<decltype(convert(Stored()))> numbers(bytes.size() / sizeof(Stored));
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    Stored stored{};
    std::memcpy(&stored, &bytes[i * sizeof stored], sizeof stored);
    numbers[i] = convert(stored);
  }
  return array(numbers, shape);
}

struct StoredType {
  std::string_view name;
  Index bytes;
  Value (*decode)(std::string_view bytes, const Shape& shape);
};
template <class Stored, auto convert = from_integer<Stored>>
constexpr StoredType stored_as(std::string_view name) {
  return {name, sizeof(Stored), decode<Stored, convert>};
}
constexpr auto unchanged = [](auto number) { return number; };
constexpr std::array stored_types{stored_as<double, unchanged>("F64"),
                                  stored_as<float, unchanged>("F32"),
                                  stored_as<std::uint16_t, from_f16>("F16"),
                                  stored_as<std::uint16_t, from_bf16>("BF16"),
                                  stored_as<std::int64_t>("I64"),
                                  stored_as<std::int32_t>("I32"),
                                  stored_as<std::int16_t>("I16"),
                                  stored_as<std::int8_t>("I8"),
                                  stored_as<std::uint64_t>("U64"),
                                  stored_as<std::uint32_t>("U32"),
                                  stored_as<std::uint16_t>("U16"),
                                  stored_as<std::uint8_t>("U8"),
                                  stored_as<std::uint8_t>("BOOL")};

struct Entry {
  Index begin, end;
  std::string name;
  const StoredType* type;
  Shape shape;
};

Entry entry_of(const std::string& name, const Json& described, const std::string& path) {
  const auto type_name = described.at("dtype").get<std::string>();
  const auto* type = std::ranges::find(stored_types, type_name, &StoredType::name);
  if (type == stored_types.end()) {
    throw_error("load", "{} holds \"{}\" as {}, a type that backflow cannot read", path, name, type_name);
  }
  const Shape shape = sizes_in(described.at("shape"), path);
  const Shape offsets = sizes_in(described.at("data_offsets"), path);
  if (offsets.size() != 2 || offsets[0] < 0 || offsets[1] < 0 ||
      offsets[1] - offsets[0] != count_elements(shape, "load") * type->bytes) {
    refuse_damaged(path, format_text("the offsets of \"{}\" do not go with its shape", name));
  }
  return {offsets[0], offsets[1], name, type, shape};
}

}  // namespace

void write_safetensors(const std::string& path, const Document& document) {
  Json header{{"__metadata__", {{"backflow", text_of(document.json)}}}};
  std::vector<std::span<const std::byte>> parts;
  std::size_t end = 0;
  for (const Dtype dtype : {Dtype::f64, Dtype::f32}) {  // With the wider ones first, each is aligned.
    for (const auto& [key, tensor] : document.tensors) {
      if (tensor.dtype() != dtype) continue;
      parts.push_back(dispatch_dtype(dtype, [&]<class T>(T) { return std::as_bytes(tensor.elements<T>()); }));
      const std::size_t begin = std::exchange(end, end + parts.back().size());
      header[key] = {
          {"dtype", dtype == Dtype::f64 ? "F64" : "F32"}, {"shape", tensor.shape()}, {"data_offsets", {begin, end}}};
    }
  }
  std::string text = text_of(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  write_file(path, "save", [&](std::ostream& out) {
    out.write(std::bit_cast<std::array<char, 8>>(std::uint64_t{text.size()}).data(), 8) << text;
    for (const auto part : parts) out.write(reinterpret_cast<const char*>(part.data()), std::ssize(part));
  });
}

Document read_safetensors(const std::string& path) try {
  const std::string file = read_file(path, "load");
  std::uint64_t length = 0;
  if (file.size() >= sizeof length) std::memcpy(&length, file.data(), sizeof length);
  if (length == 0 || length > std::min<std::uint64_t>(longest_header, file.size() - sizeof length)) {
    refuse_damaged(path, "it does not start with the length of a safetensors header");
  }
  const std::string_view data = std::string_view(file).substr(sizeof length + length);
  const Json header = parse(std::string_view(file).substr(sizeof length, length), path);
  if (!header.is_object()) refuse_damaged(path, "its header is not a JSON object");
  Document document{.is_from_safetensors = true};
  std::multimap<std::pair<Index, Index>, Entry> entries;
  for (auto item = header.begin(); item != header.end(); ++item) {
    if (item.key() != "__metadata__") {
      const Entry entry = entry_of(item.key(), *item, path);
      entries.insert({{entry.begin, entry.end}, entry});
    } else if (item->contains("backflow")) {
      document.json = parse(item->at("backflow").get<std::string>(), path);
    }
  }
  Index end = 0;
  for (const auto& [offsets, entry] : entries) {
    if (entry.begin != std::exchange(end, entry.end)) refuse_damaged(path, "its tensors overlap, or leave a gap");
  }
  if (end != std::ssize(data)) {
    refuse_damaged(path, format_text("its header lists {} bytes, but {} follow", end, data.size()));
  }
  for (const auto& [offsets, entry] : entries) {
    document.tensors[entry.name] = entry.type->decode(data.substr(entry.begin, entry.end - entry.begin), entry.shape);
  }
  return document;
} catch (const Json::exception& error) {
  refuse_damaged(path, error.what());
}

}  // namespace backflow::checkpoint
