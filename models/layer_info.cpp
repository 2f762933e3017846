#include "layer_info.hpp"

#include <algorithm>
#include <mutex>

#include "../engine/support/throw_error.hpp"
#include "data/table.hpp"

namespace backflow {
namespace {

constinit std::mutex metadata_mutex;

LayerInfo& get_or_create_layer_info(const Parameter& weight) {
  LayerInfo* const info = std::any_cast<LayerInfo>(&weight.get_metadata());
  return info ? *info : weight.get_metadata().emplace<LayerInfo>();
}

}  // namespace

LayerInfo get_layer_info(const Parameter& p) {
  const std::scoped_lock lock(metadata_mutex);
  return get_or_create_layer_info(p);
}

void attach_layer_info(const Parameter& weight, const std::string& signature, bool is_transposed_in_pytorch) {
  const std::scoped_lock lock(metadata_mutex);
  LayerInfo& info = get_or_create_layer_info(weight);
  info.signature = info.signature.value_or(signature) == signature ? signature : "";
  info.is_transposed_in_pytorch |= is_transposed_in_pytorch;
}

void set_input_columns(const Parameter& weight, std::vector<std::string> names) {
  const std::scoped_lock lock(metadata_mutex);
  get_or_create_layer_info(weight).input_columns = std::move(names);
}

/// Other columns are accepted, since one layer may serve several inputs.
void check_input_columns(const Parameter& weight, const Value& x, std::string_view layer_name) {
  const std::vector<std::string> actual = column_names(x);
  if (actual.size() < 2) return;
  const std::scoped_lock lock(metadata_mutex);
  std::vector<std::string>& expected = get_or_create_layer_info(weight).input_columns;
  if (expected.empty()) expected = actual;
  if (actual != expected && std::ranges::is_permutation(actual, expected)) {
    throw_error(layer_name, "was fitted on the columns {}, but got {}; pass them in the same order", expected, actual);
  }
}

}  // namespace backflow
