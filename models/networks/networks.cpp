#include "networks.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "../../engine/compiler/compile.hpp"
#include "../../engine/inspect/inspect.hpp"
#include "../../engine/primitive/basic_ops.hpp"
#include "../../engine/support/throw_error.hpp"
#include "../../ops/math.hpp"
#include "../../ops/reductions.hpp"
#include "../../ops/shapes.hpp"
#include "../batch_norm_usage.hpp"
#include "../layer_info.hpp"

namespace backflow {
namespace {

Parameter part_of(const LayerOptions& options, const char* kind, const char* part, const Value& first) {
  const std::string layer_name = options.name.empty() ? kind : options.name;
  if (first.size() == 0)
    throw_error(layer_name, "its {} would have the shape {}, but each size must be at least 1", part, first.shape());
  return Parameter(astype(first, options.dtype), format_text("{}.{}", layer_name, part));
}

Parameter convert_to_buffer(const Parameter& p) { return Parameter::make_buffer(p, p.name()); }

/// A layer's nodes fold into a box that has the layer's name.
std::string layer_of(const Parameter& part) { return part.name().substr(0, part.name().rfind('.')); }

Value initialize_lstm_weights(Index row_count, Index units, const Random& rng) {
  if (units < 1 || row_count < 1) {
    throw_error("Lstm", "got {} inputs and {} units, but needs at least one of each", row_count, units);
  }
  return reshape(2 * rng.uniform({row_count, 4, units}) - 1, {row_count, -1}) / std::sqrt(units);
}

Value initialize_conv_weights(const Shape& shape, Activation activation, const Random& rng) {
  count_elements(shape, "Conv2d");  // It throws if the products below would overflow.
  const Index window_size = shape[2] * shape[3];
  return first_weights(shape, shape[1] * window_size, shape[0] * window_size, activation, rng);
}

/// Zeros if `part` is null. A state that all rows share, of shape [units] or [1, units], is broadcast.
Value prepare_lstm_state(const Value& part, std::string_view part_name, const Value& expected_like,
                         std::string_view layer_name) {
  if (part.is_null()) return expected_like;
  const Shape& shape = part.shape();
  const Shape& expected = expected_like.shape();
  const auto can_broadcast = [](Index from, Index to) { return from == to || from == 1; };
  if (shape.size() > 2 || !std::equal(shape.rbegin(), shape.rend(), expected.rbegin(), can_broadcast)) {
    throw_error(layer_name, "state.{} has the shape {}, but this batch needs {}; use a new State for a new batch size",
                part_name, shape, expected);
  }
  return shape == expected ? part : broadcast_to(part, expected);
}

/// A number for each channel, in a shape that broadcasts over x.
Value by_channel(const Value& numbers, const Value& x) {
  Shape shape(x.shape().size(), 1);
  shape[1] = numbers.size();
  return reshape(numbers, shape);
}

void require_channels(const BatchNorm& layer, const Value& x) {
  if (x.shape().size() < 2 || x.shape()[1] != layer.weight.size()) {
    throw_error(layer_of(layer.weight), "got the shape {}, but takes [n, {}, ...]", x.shape(), layer.weight.size());
  }
  check_input_columns(layer.weight, x, layer_of(layer.weight));
}

void record_usage(const BatchNorm& layer, std::set<Index> BatchNormUsage::* ids) {
  if (BatchNormUsage::current) (BatchNormUsage::current->*ids).insert({layer.weight.id(), layer.bias.id()});
}

Value scale_deviations(const BatchNorm& layer, const Value& deviations, const Value& variance) {
  return deviations * by_channel(layer.weight / sqrt(variance + 1e-5), deviations) + by_channel(layer.bias, deviations);
}

/// A tenth of the way to the batch's statistic. A step that rounds to nothing goes all the way, or the mean of a
/// constant channel would stall some ulp from it while the variance decays to 0.
Value update_running_statistic(const Value& running, const Value& batch) {
  const Value next = running + 0.1 * (batch - running);
  return where(next == running, batch, next);
}

}  // namespace

Conv2d::Conv2d(Index inputs, Index outputs, Index kernel, const Random& rng, Conv2dOptions options)
    : weight(astype(initialize_conv_weights({outputs, inputs, kernel, kernel}, options.activation, rng), options.dtype),
             options.name + ".weight"),
      bias(zeros({outputs}, options.dtype), options.name + ".bias"),
      options_(std::move(options)) {
  parameters();  // It attaches the layer's metadata, here and in the layers below.
}

std::vector<Parameter> Conv2d::parameters() const {
  attach_layer_info(weight, format_text("Conv2d(stride={}, padding={}, activation={})", options_.stride,
                                        options_.padding, get_activation_name(options_.activation)));
  return {weight, bias};
}

Value Conv2d::operator()(const Value& x) const {
  const Scope scope(options_.name);
  const Value z = conv2d(x, weight, {options_.stride, options_.padding});
  return activated(z + by_channel(bias, z), options_.activation);
}

Embedding::Embedding(Index count, Index width, const Random& rng, const LayerOptions& options)
    : weight(part_of(options, "embedding", "weight", rng.normal({count, width}))) {
  parameters();
}

std::vector<Parameter> Embedding::parameters() const {
  attach_layer_info(weight, "Embedding");
  return {weight};
}

Value Embedding::operator()(const Value& indices) const {
  const Scope scope(layer_of(weight));
  return take(weight, indices);
}

LayerNorm::LayerNorm(Index width, const LayerOptions& options)
    : weight(part_of(options, "layer_norm", "weight", ones({width}))),
      bias(part_of(options, "layer_norm", "bias", zeros({width}))) {
  parameters();
}

std::vector<Parameter> LayerNorm::parameters() const {
  attach_layer_info(weight, "LayerNorm");
  return {weight, bias};
}

Value LayerNorm::operator()(const Value& x) const {
  const Scope scope(layer_of(weight));
  if (x.shape().empty() || x.shape().back() != weight.size()) {
    throw_error(layer_of(weight), "got the shape {}, but takes [..., {}]", x.shape(), weight.size());
  }
  check_input_columns(weight, x, layer_of(weight));
  return layer_norm(x) * weight + bias;
}

BatchNorm::BatchNorm(Index channels, const LayerOptions& options)
    : weight(part_of(options, "batch_norm", "weight", ones({channels}))),
      bias(part_of(options, "batch_norm", "bias", zeros({channels}))),
      running_mean(convert_to_buffer(part_of(options, "batch_norm", "running_mean", zeros({channels})))),
      running_var(convert_to_buffer(part_of(options, "batch_norm", "running_var", ones({channels})))) {
  parameters();
}

std::vector<Parameter> BatchNorm::parameters() const {
  attach_layer_info(weight, "BatchNorm");
  return {weight, bias, running_mean, running_var};
}

Value BatchNorm::operator()(const Value& x) const {
  const Scope scope(layer_of(weight));
  require_channels(*this, x);
  record_usage(*this, &BatchNormUsage::inference_ids);
  return scale_deviations(*this, x - by_channel(running_mean, x), running_var);
}

Value BatchNorm::operator()(const Value& x, const Random& /*rng*/) const {
  const Scope scope(layer_of(weight));
  require_channels(*this, x);
  const Index count = x.size() / weight.size();
  if (count < 2) return (*this)(x);  // A short last batch may hold one row, which has no variance of its own.
  record_usage(*this, &BatchNormUsage::training_ids);
  std::vector<Index> other_axes{0};
  for (Index axis = 2; axis < std::ssize(x.shape()); ++axis) other_axes.push_back(axis);
  // A second pass corrects the mean's rounding error, so that a constant channel gives exactly 0.
  const Value estimate = mean(x, other_axes);
  const Value batch_mean = estimate + stop_gradient(mean(x - by_channel(estimate, x), other_axes));
  const Value deviations = x - by_channel(batch_mean, x);
  const Value batch_variance = mean(square(deviations), other_axes);
  const Value unbiased = batch_variance * (static_cast<double>(count) / static_cast<double>(count - 1));
  const Value next_mean = update_running_statistic(running_mean, batch_mean);
  const Value next_variance = update_running_statistic(running_var, unbiased);
  commit({{running_mean, next_mean}, {running_var, next_variance}}, {next_mean, next_variance});
  return scale_deviations(*this, deviations, batch_variance);
}

Lstm::Lstm(Index inputs, Index units, const Random& rng, const LayerOptions& options)
    : input_weight(part_of(options, "lstm", "input_weight", initialize_lstm_weights(inputs, units, rng))),
      hidden_weight(part_of(options, "lstm", "hidden_weight", initialize_lstm_weights(units, units, rng))),
      bias(part_of(options, "lstm", "bias", zeros({4 * units}))) {
  parameters();
}

std::vector<Parameter> Lstm::parameters() const {
  for (const Parameter& weight : {input_weight, hidden_weight}) attach_layer_info(weight, "Lstm", true);
  return {input_weight, hidden_weight, bias};
}

Value Lstm::operator()(const Value& x) const {
  State state;
  return (*this)(x, state);
}

Value Lstm::operator()(const Value& x, State& state) const {
  const Scope scope(layer_of(bias));
  const Index units = hidden_weight.shape()[0];
  if (x.shape().size() != 3 || x.shape()[2] != input_weight.shape()[0]) {
    throw_error(layer_of(bias), "got the shape {}, but takes [batch, time, {}]", x.shape(), input_weight.shape()[0]);
  }
  const Index batch = x.shape()[0];
  const Value zero_state = zeros({batch, units}, x.dtype());
  state = {prepare_lstm_state(state.hidden, "hidden", zero_state, layer_of(bias)),
           prepare_lstm_state(state.cell, "cell", zero_state, layer_of(bias))};
  if (x.shape()[1] == 0) return zeros({batch, 0, units}, x.dtype());
  const Value from_inputs = matmul(transpose(x, 0, 1), input_weight) + bias;  // One product serves all steps.
  std::vector<Value> steps;
  for (Index t = 0; t < x.shape()[1]; ++t) {
    const Value gates = from_inputs[t] + matmul(state.hidden, hidden_weight);
    const auto gate = [&](Index k) { return slice(gates, k * units, (k + 1) * units, 1); };
    state.cell = sigmoid(gate(1)) * state.cell + sigmoid(gate(0)) * tanh(gate(2));
    state.hidden = sigmoid(gate(3)) * tanh(state.cell);
    steps.push_back(state.hidden);
  }
  return stack(steps, 1);
}

std::vector<Parameter> join_parameters(const std::vector<std::vector<Parameter>>& lists) {
  std::set<Index> seen;
  std::map<std::string, Index> uses;
  std::vector<std::vector<Parameter>> parts;
  for (const std::vector<Parameter>& list : lists) {
    std::vector<Parameter>& part = parts.emplace_back();
    for (const Parameter& p : list) {
      if (!seen.insert(p.id()).second) continue;
      ++uses[p.name()];
      part.push_back(p);
    }
  }
  std::vector<Parameter> all;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    const bool collides = std::ranges::any_of(parts[k], [&](const Parameter& p) { return uses[p.name()] > 1; });
    for (const Parameter& p : parts[k]) {
      std::string name = p.name();
      while (collides && !uses.emplace(name, 1).second) name = format_text("{}.{}", k, name);
      all.push_back(collides ? p.renamed(name) : p);
    }
  }
  return all;
}

Value predict_function(const std::function<Value(const Value&)>& model, const Value& x, Index batch_size) {
  if (x.shape().empty() || batch_size < 1) {
    throw_error("predict", "got the shape {} and batches of {}, but needs rows", x.shape(), batch_size);
  }
  const Value data = stop_gradient(x);
  const Index rows = x.shape()[0];
  std::vector<Value> parts;
  for (Index first = 0; first < rows || parts.empty(); first += batch_size) {
    const Value batch = slice(data, first, first + std::min(batch_size, rows - first));
    const Value& part = parts.emplace_back(stop_gradient(model(batch)));
    if (part.shape().empty() || part.shape()[0] != batch.shape()[0]) {
      throw_error("predict", "the model turned the shape {} into {}, but must give a row for each row", batch.shape(),
                  part.shape());
    }
  }
  return stop_gradient(concat(parts));
}

}  // namespace backflow
