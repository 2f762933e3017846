// Layers for images and sequences, and what goes with models that are built from several.
#pragma once

#include <functional>

#include "../../engine/clone_scope.hpp"
#include "../../ops/networks/networks.hpp"
#include "../layers.hpp"

namespace backflow {

struct LayerOptions {
  Dtype dtype = Dtype::f64;
  std::string name{};  // By default it is the kind of layer, in lower case.
};

struct Conv2dOptions {
  Index stride = 1, padding = 0;
  Activation activation = Activation::none;
  Dtype dtype = Dtype::f64;
  std::string name = "conv2d";
};

/// activation(conv2d(x, weight) + bias), with square kernels, for x of shape [n, inputs, h, w].
class Conv2d {
 public:
  Conv2d(Index inputs, Index outputs, Index kernel, const Random& rng, Conv2dOptions options = {});
  Value operator()(const Value& x) const;
  std::vector<Parameter> parameters() const;

  Parameter weight, bias;  // Their shapes are [outputs, inputs, kernel, kernel] and [outputs].

 private:
  Conv2dOptions options_;
};

/// A row of `width` numbers for each of `count` tokens. It adds an axis to the indices.
struct Embedding {
  Embedding(Index count, Index width, const Random& rng, const LayerOptions& options = {});
  Value operator()(const Value& indices) const;
  std::vector<Parameter> parameters() const;

  Parameter weight;
};

/// layer_norm(x) * weight + bias.
struct LayerNorm {
  explicit LayerNorm(Index width, const LayerOptions& options = {});
  Value operator()(const Value& x) const;
  std::vector<Parameter> parameters() const;

  Parameter weight, bias;
};

/// Standardizes each channel of [n, channels, ...], and then scales and shifts it.
struct BatchNorm {
  explicit BatchNorm(Index channels, const LayerOptions& options = {});
  /// This uses the running statistics.
  Value operator()(const Value& x) const;
  /// This is for training. It uses the batch's own statistics, and moves the running ones a tenth of the way there.
  Value operator()(const Value& x, const Random& rng) const;
  /// The running statistics are buffers: they are saved, and no loss or optimizer moves them.
  std::vector<Parameter> parameters() const;

  Parameter weight, bias, running_mean, running_var;
};

/// A long short-term memory. Its four gates stand side by side, in the order input, forget, cell, output.
class Lstm {
 public:
  struct State {
    Value hidden{}, cell{};  // Both are [batch, units]. Null values stand for zeros.
  };

  Lstm(Index inputs, Index units, const Random& rng, const LayerOptions& options = {});
  /// From [batch, time, inputs], it gives the hidden state after each step, as [batch, time, units].
  Value operator()(const Value& x) const;
  /// The same, from a `state` that it leaves at the last step.
  Value operator()(const Value& x, State& state) const;
  std::vector<Parameter> parameters() const;

  Parameter input_weight, hidden_weight, bias;  // Their shapes are [inputs, 4 units], [units, 4 units] and [4 units].
};

/// Joins the lists, with each parameter once. Where names collide, those of each such list get its number in front.
std::vector<Parameter> join_parameters(const std::vector<std::vector<Parameter>>& lists);

/// The parameters of any number of parameters, layers, models and ranges of them, with distinct names.
template <class... Parts>
std::vector<Parameter> parameters_of(const Parts&... parts) {
  std::vector<std::vector<Parameter>> lists;
  const auto add = [&]<class Part>(this const auto& self, const Part& part) -> void {
    if constexpr (std::is_same_v<Part, Parameter>) {
      lists.push_back({part});
    } else if constexpr (requires { part.parameters(); }) {
      lists.push_back(part.parameters());
    } else {
      for (const auto& member : part) self(member);
    }
  };
  (add(parts), ...);
  return join_parameters(lists);
}

/// A copy of the model that shares no parameter with it.
template <class Model>
Model clone(const Model& model) {
  CloneScope cloning;
  Model copy = model;
  cloning.close();
  cloning.require_cloned(parameters_of(copy));
  return copy;
}

Value predict_function(const std::function<Value(const Value&)>& model, const Value& x, Index batch_size);

/// model(x), worked out a batch of rows at a time. It keeps no graph, and so needs little memory.
template <class Model>
Value predict(Model&& model, const Value& x, Index batch_size = 256) {
  return predict_function([&](const Value& batch) -> Value { return model(batch); }, x, batch_size);
}

}  // namespace backflow
