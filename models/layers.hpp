// Layers. A model is any struct with operator() and parameters(); these are two.
#pragma once

#include "../ops/random.hpp"

namespace backflow {

enum class Activation { none, relu, sigmoid, tanh };

Value activated(Value z, Activation activation);
/// Uniform numbers, with the variance that keeps signals at their size through a layer with this activation.
Value first_weights(const Shape& shape, Index fan_in, Index fan_out, Activation activation, const Random& rng);

/// What a checkpoint says about a model, if the model has an `architecture()`.
struct Architecture {
  std::string kind = "custom";
  std::vector<Index> sizes{};
  Activation activation = Activation::none;
  double dropout = 0;
};

struct LinearOptions {
  Activation activation = Activation::none;
  Dtype dtype = Dtype::f64;
  std::string name = "linear";
};

/// activation(x weight + bias), for x of shape [..., inputs]; with one input, [rows] will do.
class Linear {
 public:
  /// The weights are drawn from `rng`, with a spread that suits the activation; the biases are 0.
  Linear(Index inputs, Index outputs, const Random& rng, LinearOptions options = {});

  Value operator()(const Value& x) const;
  std::vector<Parameter> parameters() const;
  Architecture architecture() const { return {"Linear", weight.shape(), options_.activation}; }

  Parameter weight, bias;  // Their shapes are [inputs, outputs] and [outputs].

 private:
  LinearOptions options_;
};

struct MlpOptions {
  Activation activation = Activation::relu;
  Dtype dtype = Dtype::f64;
  std::uint64_t seed = 0;
  double dropout = 0;  // It follows each hidden layer, when the net is called with a Random.
};

/// Linear layers, with the activation after all but the last. `sizes` starts with the number of inputs.
class Mlp {
 public:
  explicit Mlp(const std::vector<Index>& sizes, const MlpOptions& options = {})
      : Mlp(sizes, Random(options.seed), options) {}
  Mlp(const std::vector<Index>& sizes, const Random& rng, const MlpOptions& options);

  Value operator()(const Value& x) const { return forward(x, nullptr); }
  Value operator()(const Value& x, const Random& rng) const { return forward(x, &rng); }
  std::vector<Parameter> parameters() const;
  Architecture architecture() const { return architecture_; }
  const std::vector<Linear>& layers() const { return layers_; }

 private:
  Value forward(Value x, const Random* rng) const;

  std::vector<Linear> layers_;
  Architecture architecture_;
  Watched watched_;
};

}  // namespace backflow
