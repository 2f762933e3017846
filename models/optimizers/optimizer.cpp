#include "optimizer.hpp"

#include <algorithm>
#include <cmath>

#include "../../engine/primitive/basic_ops.hpp"
#include "../../engine/support/throw_error.hpp"
#include "../../ops/math.hpp"
#include "../../ops/reductions.hpp"
#include "../../ops/shapes.hpp"

namespace backflow {
namespace {

/// What the gradients must be multiplied by for their joint norm to be at most `limit`.
Value clipping_factor(std::span<const Value> gradients, double limit) {
  std::vector<Value> norms;
  for (const Value& g : gradients) norms.push_back(astype(norm(g), Dtype::f64));
  return limit / max(norm(stack(norms)), limit);
}

}  // namespace

/// All that a step does once it has the gradients.
struct Optimizer::Update {
  /// The arguments are the loss and then the gradients. An empty one leaves its parameter alone.
  std::vector<Value> operator()(std::span<const Value> arguments) const {
    const std::span<const Value> gradients = arguments.subspan(1);
    const Value factor = clip_norm > 0 ? clipping_factor(gradients, clip_norm) : Value();
    std::vector<Change> changes{{steps, steps + 1}};
    std::vector<Value> must_be_finite{arguments[0]};
    for (std::size_t i = 0; i < members.size(); ++i) {
      if (gradients[i].size() == 0) continue;
      const Value g = factor.is_null() ? gradients[i] : gradients[i] * astype(factor, gradients[i].dtype());
      for (std::size_t j = 0; const Value& next : rule(g, rate, {members[i].begin(), members[i].end()})) {
        changes.push_back({members[i][j++], next});
        must_be_finite.push_back(next);
      }
    }
    commit(changes, must_be_finite);
    return {};
  }

  Rule rule;
  double clip_norm;
  std::vector<std::vector<Parameter>> members{};  // Each is a parameter, and then its state.
  Parameter rate{0.0, "rate"}, steps{0.0, "steps"};
};

Optimizer::Optimizer(std::string kind, std::vector<Parameter> parameters, double rate,
                     std::map<std::string, double> settings, const State& first_state, const Rule& rule)
    : kind_(std::move(kind)), settings_(std::move(settings)), parameters_(std::move(parameters)) {
  require_distinct(parameters_, kind_);
  for (const auto& [name, value] : settings_) {
    const bool is_fraction = name == "momentum" || name.starts_with("beta");
    if (value >= 0 && value < (is_fraction ? 1 : INFINITY)) continue;
    throw_error(kind_, "{} is {}, but must be at least 0 and {}", name, value, is_fraction ? "below 1" : "finite");
  }
  const auto update = std::make_shared<Update>(rule, settings_.at("clip_norm"));
  for (const Parameter& p : parameters_) update->members.emplace_back(1, p).append_range(first_state(p));
  update_ = update;
  fused_update_ = CompiledFunction([update](std::span<const Value> arguments) { return (*update)(arguments); });
  set_rate(rate);
}

void Optimizer::set_rate(double rate) const {
  if (!(rate >= 0 && std::isfinite(rate)))
    throw_error(kind_, "the rate is {}, but must be finite and at least 0", rate);
  update_->rate.assign(rate);
}

double Optimizer::rate() const { return update_->rate.item(); }
Index Optimizer::steps() const { return static_cast<Index>(update_->steps.item()); }

std::vector<Parameter> Optimizer::state() const {
  std::vector<Parameter> all{update_->rate, update_->steps};
  for (const std::vector<Parameter>& member : update_->members) all.append_range(std::span(member).subspan(1));
  return all;
}

void Optimizer::step_with(const Value& loss, const CompiledFunction::Body& update, bool keep_graph) const {
  std::vector<Value> arguments = compute_reached_gradients(loss, parameters_, {"step", keep_graph});
  if (std::ranges::all_of(arguments, &Value::is_null)) {
    throw_error("step",
                "the loss depends on none of this optimizer's parameters; build it from them, and if the step is "
                "compiled, inside the same function");
  }
  std::vector<Change> gradients;
  gradients.reserve(arguments.size());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    gradients.push_back({.parameter = parameters_[i], .grad = arguments[i], .clears_grad = arguments[i].is_null()});
    if (arguments[i].is_null()) arguments[i] = zeros({0});
  }
  arguments.insert(arguments.begin(), loss);
  update(arguments);
  commit(gradients);
}

void Optimizer::step(const Value& loss) const {
  if (is_tracing()) watched_.mark_as_traced();
  try {
    step_with(loss, fused_update_, false);
  } catch (const NotFinite&) {  // With the whole graph at hand, the error can name the node where it began.
    step_with(loss, std::cref(*update_), true);
  }
}

}  // namespace backflow
