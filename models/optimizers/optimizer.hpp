// Gradient descent and its kin. Their state lives in Parameters, so `compile` needs to know nothing of them.
//   optimizer, rules           a step; the update rules of Sgd and Adam
//   random_search, snapshot    guessing; going back to earlier values
#pragma once

#include <map>

#include "../../engine/compiler/compile.hpp"

namespace backflow {

class Optimizer {
 public:
  /// Sets grad() on those of its parameters that `loss` depends on, and moves them. If the loss or anything that
  /// would be stored is not finite, it throws and changes nothing.
  void step(const Value& loss) const;

  /// It takes effect on the next step, compiled or not.
  void set_rate(double rate) const;
  double rate() const;
  Index steps() const;
  const std::vector<Parameter>& parameters() const { return parameters_; }

  /// A checkpoint holds these: the rule's name, its fixed options, and all that changes but the parameters.
  const std::string& kind() const { return kind_; }
  const std::map<std::string, double>& settings() const { return settings_; }
  std::vector<Parameter> state() const;

 protected:
  /// From the gradient, the rate (in f64) and {parameter, its state...}, it gives the next {parameter, its state...}.
  using Rule = std::function<std::vector<Value>(const Value& g, const Value& rate, const std::vector<Value>& now)>;
  using State = std::function<std::vector<Parameter>(const Parameter& p)>;

  Optimizer(std::string kind, std::vector<Parameter> parameters, double rate, std::map<std::string, double> settings,
            const State& first_state, const Rule& rule);

 private:
  struct Update;
  void step_with(const Value& loss, const CompiledFunction::Body& update, bool keep_graph) const;

  std::string kind_;
  std::map<std::string, double> settings_;
  std::vector<Parameter> parameters_;
  std::shared_ptr<const Update> update_;
  CompiledFunction::Body fused_update_;
  Watched watched_;
};

struct SgdOptions {
  double rate = 0.01;
  double momentum = 0;
  double weight_decay = 0;  // It adds weight_decay * p to the gradient.
  double clip_norm = 0;     // If above 0, it scales the gradients down so that their joint norm is at most this.
};

class Sgd : public Optimizer {
 public:
  explicit Sgd(std::vector<Parameter> parameters, const SgdOptions& options = {});
};

struct AdamOptions {
  double rate = 0.001;
  double beta1 = 0.9, beta2 = 0.999, epsilon = 1e-8;
  double weight_decay = 0;  // It is decoupled: each step shrinks p by rate * weight_decay.
  double clip_norm = 0;
};

class Adam : public Optimizer {
 public:
  explicit Adam(std::vector<Parameter> parameters, const AdamOptions& options = {});
};

}  // namespace backflow
