#include "train.hpp"

#include <cmath>

#include "../engine/compiler/compile.hpp"
#include "../engine/inspect/non_finite.hpp"
#include "../engine/primitive/basic_ops.hpp"
#include "../engine/support/throw_error.hpp"
#include "../ops/shapes.hpp"
#include "batch_norm_usage.hpp"
#include "data/features.hpp"
#include "data/statistics.hpp"
#include "optimizers/snapshot.hpp"
#include "progress.hpp"

namespace backflow {
namespace {

void check_options(const Value& x, const Value& y, const TrainOptions& options) {
  require_examples(x, y, "train");
  if (options.epochs < 0 || options.batch_size < 1) {
    throw_error("train", "got {} epochs in batches of {}; batches need at least one row", options.epochs,
                options.batch_size);
  }
  if (options.validation_x.is_null() != options.validation_y.is_null() ||
      (options.patience > 0 && options.validation_x.is_null())) {
    throw_error("train", "validation, and with it patience, needs both validation_x and validation_y");
  }
  if (!options.validation_x.is_null()) {
    require_examples(options.validation_x, options.validation_y, "train, validation");
  }
}

/// A BatchNorm that is trained through its inference form alone never updates its statistics, and so never normalizes.
void require_training_form(const BatchNormUsage& usage, const Optimizer& optimizer) {
  if (usage.inference_ids.empty()) return;
  for (const Parameter& p : optimizer.parameters()) {
    if (!usage.inference_ids.contains(p.id()) || usage.training_ids.contains(p.id())) continue;
    throw_error(
        "train",
        "the optimizer holds {}, but that BatchNorm is called without a Random or on only one row, so its statistics "
        "are never updated; give the model an operator()(x, rng) that calls norm(x, rng) and use batch_size > 1, or "
        "leave the layer's parameters out of the optimizer to freeze it",
        p.name());
  }
}

}  // namespace

History train_function(const std::function<Value(const Value&, Random*)>& forward, std::vector<Parameter> parameters,
                       const Loss& loss, const Optimizer& optimizer, const Value& x, const Value& y,
                       const TrainOptions& options) {
  check_options(x, y, options);
  Random rng(options.seed);
  parameters.append_range(optimizer.parameters());
  parameters.append_range(optimizer.state());
  const Watched callback_effects;  // What `on_epoch` changes, the model and the loss may read.
  const auto score = [&](const Value& inputs, const Value& targets, Random* chance) {
    if (is_tracing()) callback_effects.mark_as_traced();
    return loss(shaped_like(forward(inputs, chance), targets), targets);
  };
  BatchNormUsage batch_norm_usage;  // It spans all steps, since a last batch of one row uses the inference form.
  std::function<Value(const Value&)> step = [&](const Value& rows) {
    Value batch_loss = score(take(x, rows), take(y, rows), &rng);
    require_training_form(batch_norm_usage, optimizer);
    require_listed(batch_loss, parameters, "train");
    optimizer.step(batch_loss);
    return batch_loss;
  };
  std::function<Value(const Value&, const Value&)> validate = [&](const Value& inputs, const Value& targets) {
    Value validation_loss = score(inputs, targets, nullptr);
    require_finite({validation_loss});
    return validation_loss;
  };
  if (options.compiled) {
    step = compile(step);
    validate = compile(validate);
  }

  History history;
  Progress progress(options.progress, options.epochs);
  const Index count = x.shape()[0];
  const auto run_epoch = [&] {
    // The draws follow from the optimizer's count of steps, so a resumed run shuffles as an unbroken one would.
    rng.draws().assign(static_cast<double>(optimizer.steps()) * 0x1p16);
    const Value order = rng.permutation(count);
    double total = 0;
    for (Index first = 0; first < count; first += std::min(options.batch_size, count)) {
      progress.show(history, static_cast<double>(first) / static_cast<double>(count));
      const Value rows = slice(order, first, first + std::min(options.batch_size, count - first));
      total += step(rows).item() * static_cast<double>(rows.size());
    }
    if (!options.validation_x.is_null()) {
      history.validation_loss.push_back(validate(options.validation_x, options.validation_y).item());
    }
    history.loss.push_back(total / static_cast<double>(count));
  };

  std::vector<Change> best;
  for (Index epoch = 0; epoch < options.epochs && !history.stopped_early; ++epoch) {
    restoring_on_error(parameters, run_epoch);
    const std::vector<double>& scores = history.validation_loss;
    if (!scores.empty() && (epoch == 0 || scores.back() < scores[history.best_epoch])) {
      history.best_epoch = epoch;
      if (options.patience > 0) best = snapshot(parameters);
    }
    history.stopped_early = !best.empty() && epoch - history.best_epoch >= options.patience;
    if (options.on_epoch) {
      progress.erase();
      options.on_epoch(epoch, history);
      callback_effects.mark_as_changed();
    }
  }
  commit(best);
  return history;
}

}  // namespace backflow
