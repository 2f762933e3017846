// Training. This folder stands on the public API alone, and holds:
//   linear_regression, knn              two classic models
//   layers, train, progress             networks, and the loop that trains them
//   layer_info, batch_norm_usage        what layers tell checkpoints and the training loop
//   data/, optimizers/, fits/           tables; steps along the gradient; fits to the optimum
//   checkpoint/, networks/              saving; layers for images and sequences
#pragma once

#include "../ops/random.hpp"
#include "optimizers/optimizer.hpp"

namespace backflow {

struct History {
  std::vector<double> loss;             // Each epoch has the mean over its rows, as they were trained on.
  std::vector<double> validation_loss;  // It is taken after each epoch, if there are validation rows.
  Index best_epoch = -1;                // It goes by the validation loss, and counts from 0.
  bool stopped_early = false;
};

struct TrainOptions {
  Index epochs = 100;
  Index batch_size = 32;
  std::uint64_t seed = 0;  // It seeds the shuffles, and the Random that the model gets.
  Value validation_x{}, validation_y{};
  /// If above 0: stop after this many epochs with no better validation loss, and end with the best epoch's weights.
  Index patience = 0;
  std::function<void(Index epoch, const History& history)> on_epoch{};
  bool compiled = true;
  bool progress = true;  // It draws a bar on standard error, if that and standard output are terminals.
};

/// Any function of a prediction and a target. The first constructor lets an overloaded name such as `huber` pass.
struct Loss : std::function<Value(const Value&, const Value&)> {
  Loss(Value (*f)(const Value&, const Value&)) : function(f) {}
  template <class F, class = std::enable_if_t<std::is_class_v<F>>>
  Loss(F f) : function(std::move(f)) {}
};

/// `forward` gets a Random while training, and null while validating.
History train_function(const std::function<Value(const Value& x, Random* rng)>& forward,
                       std::vector<Parameter> parameters, const Loss& loss, const Optimizer& optimizer, const Value& x,
                       const Value& y, const TrainOptions& options);

/// Trains on shuffled batches of the rows of x and y. It calls model(x, rng) if the model offers that, and model(x)
/// to validate. If an epoch throws, the model and the optimizer are as they were before that epoch.
template <class Model>
History train(Model&& model, const Loss& loss, const Optimizer& optimizer, const Value& x, const Value& y,
              const TrainOptions& options = {}) {
  const auto forward = [&](const Value& batch, [[maybe_unused]] Random* rng) -> Value {
    if constexpr (requires { model(batch, *rng); }) {
      if (rng) return model(batch, *rng);
    }
    return model(batch);
  };
  return train_function(forward, model.parameters(), loss, optimizer, x, y, options);
}

}  // namespace backflow
