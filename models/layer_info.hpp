// What a layer records on its weight. A model shows only its parameters, so this is how checkpoints learn
// about its layers.
#pragma once

#include <array>
#include <optional>

#include "layers.hpp"

namespace backflow {

struct LayerInfo {
  /// The kind of layer and the options that change its output, as in "Linear(activation=relu)". Checkpoints store it.
  /// It is empty if layers with different signatures share the weight.
  std::optional<std::string> signature{};
  bool is_transposed_in_pytorch = false;
  /// The first table columns that the layer was given; none if it has seen none.
  std::vector<std::string> input_columns{};
};

// Threads may share a layer, so these functions lock the metadata.

LayerInfo get_layer_info(const Parameter& p);
/// A user may assign another Parameter to a layer's weight, so a layer also calls this when it lists its parameters.
void attach_layer_info(const Parameter& weight, const std::string& signature, bool is_transposed_in_pytorch = false);
void set_input_columns(const Parameter& weight, std::vector<std::string> names);

/// Throws if x holds the layer's input columns in another order. If the layer has none yet, it gets those of x.
void check_input_columns(const Parameter& weight, const Value& x, std::string_view layer_name);

/// The name of an activation in signatures and checkpoints.
inline constexpr std::array<std::string_view, 4> activation_names{"none", "relu", "sigmoid", "tanh"};
inline std::string_view get_activation_name(Activation activation) {
  return activation_names.at(std::to_underlying(activation));
}

}  // namespace backflow
