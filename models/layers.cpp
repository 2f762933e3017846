#include "layers.hpp"

#include <algorithm>
#include <cmath>

#include "../engine/inspect/inspect.hpp"
#include "../engine/primitive/basic_ops.hpp"
#include "../engine/support/throw_error.hpp"
#include "../ops/math.hpp"
#include "../ops/shapes.hpp"
#include "layer_info.hpp"

namespace backflow {

/// He et al. 2015 give the variance for ReLU, and Glorot and Bengio 2010 for the rest.
Value first_weights(const Shape& shape, Index fan_in, Index fan_out, Activation activation, const Random& rng) {
  if (std::ranges::min(shape) < 1) {
    throw_error("layer", "its weight would have the shape {}, but each size must be at least 1", shape);
  }
  const Value uniform = rng.uniform(shape);
  const auto fan = static_cast<double>(activation == Activation::relu ? fan_in : fan_in + fan_out);
  const double gain = activation == Activation::sigmoid ? 4 : 1;  // Its slope at 0 is 1/4.
  return (2 * uniform - 1) * (gain * std::sqrt(6 / fan));
}

Value activated(Value z, Activation activation) {
  switch (activation) {
    case Activation::relu: return relu(std::move(z));
    case Activation::sigmoid: return sigmoid(std::move(z));
    case Activation::tanh: return tanh(std::move(z));
    default: return z;
  }
}

Linear::Linear(Index inputs, Index outputs, const Random& rng, LinearOptions options)
    : weight(astype(first_weights({inputs, outputs}, inputs, outputs, options.activation, rng), options.dtype),
             options.name + ".weight"),
      bias(zeros({outputs}, options.dtype), options.name + ".bias"),
      options_(std::move(options)) {
  parameters();  // It attaches the layer's metadata.
}

std::vector<Parameter> Linear::parameters() const {
  attach_layer_info(weight, format_text("Linear(activation={})", get_activation_name(options_.activation)), true);
  return {weight, bias};
}

Value Linear::operator()(const Value& x) const {
  const Scope scope(options_.name);
  const Index inputs = weight.shape()[0];
  const Value rows = inputs == 1 && x.shape().size() < 2 ? reshape(x, {x.size(), 1}) : x;
  if (rows.shape().empty() || rows.shape().back() != inputs) {
    throw_error(options_.name, "got the shape {}, but takes [..., {}]", x.shape(), inputs);
  }
  check_input_columns(weight, x, options_.name);
  return activated(matmul(rows, weight) + bias, options_.activation);
}

Mlp::Mlp(const std::vector<Index>& sizes, const Random& rng, const MlpOptions& options)
    : architecture_{"Mlp", sizes, options.activation, options.dropout} {
  if (sizes.size() < 2)
    throw_error("Mlp", "got the sizes {}, but needs at least those of the input and the output", sizes);
  for (std::size_t i = 1; i < sizes.size(); ++i) {
    const Activation activation = i + 1 < sizes.size() ? options.activation : Activation::none;
    layers_.emplace_back(sizes[i - 1], sizes[i], rng,
                         LinearOptions{activation, options.dtype, format_text("layer{}", i)});
  }
}

Value Mlp::forward(Value x, const Random* rng) const {
  if (is_tracing()) watched_.mark_as_traced();
  for (const Linear& layer : layers_) {
    x = layer(x);
    if (rng && &layer != &layers_.back()) x = dropout(x, architecture_.dropout, *rng);
  }
  return x;
}

std::vector<Parameter> Mlp::parameters() const {
  std::vector<Parameter> all;
  for (const Linear& layer : layers_) all.insert(all.end(), {layer.weight, layer.bias});
  return all;
}

}  // namespace backflow
