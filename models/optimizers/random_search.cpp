#include "random_search.hpp"

#include <cmath>

#include "../../engine/compiler/compile.hpp"
#include "../../engine/primitive/basic_ops.hpp"
#include "../../engine/support/throw_error.hpp"
#include "../../ops/random.hpp"
#include "snapshot.hpp"

namespace backflow {

RandomSearch random_search(const std::function<Value()>& loss, const std::vector<Parameter>& listed,
                           const RandomSearchOptions& options) {
  const std::vector<Parameter> parameters = select_trainable(listed);
  require_distinct(parameters, "random_search");
  const bool whole = options.whole_numbers;
  const double low = whole ? std::ceil(options.low) : options.low;
  const double width = (whole ? std::floor(options.high) + 1 : options.high) - low;
  if (options.tries < 1 || !(width > 0 && std::isfinite(width))) {
    throw_error("random_search",
                "got {} tries from {} to {}; it needs at least one, in a finite range that is not empty", options.tries,
                options.low, options.high);
  }
  const Random rng(options.seed);
  const Watched callback_effects;  // What `on_improvement` changes, the loss may read.
  const auto score = compile([&] {
    if (is_tracing()) callback_effects.mark_as_traced();
    return loss();
  });
  std::vector<Change> best = snapshot(parameters);
  RandomSearch result{INFINITY, {}};
  restoring_on_error(parameters, [&] {
    for (Index attempt = 0; attempt < options.tries; ++attempt) {
      for (const Parameter& p : parameters) {
        std::vector<double> guess = rng.uniform(p.shape()).to_vector();
        for (double& u : guess) u = low + (whole ? std::floor(u * width) : u * width);
        p.assign(astype(array(guess, p.shape()), p.dtype()));
      }
      if (const double now = score().item(); now < result.loss && std::isfinite(now)) {
        result.loss = now;
        best = snapshot(parameters);
        if (options.on_improvement) {
          options.on_improvement(attempt, now);
          callback_effects.mark_as_changed();
        }
      }
      result.history.push_back(result.loss);
    }
  });
  commit(best);
  if (std::isinf(result.loss)) {
    throw_error("random_search", "the loss was not finite for any guess; check the data and the range");
  }
  return result;
}

}  // namespace backflow
