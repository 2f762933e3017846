// The update rules, each written once, as ops. An average that decays is flushed to zero, or it would stick at a
// denormal number once the gradient has gone.
#include "../../engine/primitive/basic_ops.hpp"
#include "../../ops/math.hpp"
#include "optimizer.hpp"

namespace backflow {
namespace {

Parameter zeros_like(const Parameter& p, const std::string& suffix) {
  return Parameter(zeros(p.shape(), p.dtype()), p.name() + suffix);
}

}  // namespace

Sgd::Sgd(std::vector<Parameter> parameters, const SgdOptions& options)
    : Optimizer(
          "Sgd", std::move(parameters), options.rate,
          {{"momentum", options.momentum}, {"weight_decay", options.weight_decay}, {"clip_norm", options.clip_norm}},
          [&](const Parameter& p) {
            return options.momentum > 0 ? std::vector{zeros_like(p, ".velocity")} : std::vector<Parameter>();
          },
          [options](const Value& g, const Value& rate, const std::vector<Value>& now) {
            std::vector<Value> next = now;
            Value direction = options.weight_decay > 0 ? g + options.weight_decay * now[0] : g;
            if (options.momentum > 0) {
              direction = options.momentum * flush_to_zero(now[1]) + direction;
              next[1] = direction;
            }
            next[0] = now[0] - astype(rate, g.dtype()) * direction;
            return next;
          }) {}

/// Kingma and Ba 2015; the decay is Loshchilov and Hutter's, 2019. Averages that start at 0 are too small by the
/// factor 1 - βᵗ, which is the same average taken of the constant 1.
Adam::Adam(std::vector<Parameter> parameters, const AdamOptions& options)
    : Optimizer(
          "Adam", std::move(parameters), options.rate,
          {{"beta1", options.beta1},
           {"beta2", options.beta2},
           {"epsilon", options.epsilon},
           {"weight_decay", options.weight_decay},
           {"clip_norm", options.clip_norm}},
          [](const Parameter& p) {
            return std::vector{zeros_like(p, ".mean"), zeros_like(p, ".mean_square"),
                               Parameter(0.0, p.name() + ".mean_bias"), Parameter(0.0, p.name() + ".mean_square_bias")};
          },
          [options](const Value& g, const Value& rate, const std::vector<Value>& now) {
            const auto average = [](const Value& old, const Value& x, double beta) {
              return beta * flush_to_zero(old) + (1 - beta) * x;
            };
            const auto typed = [&](const Value& scalar) { return astype(scalar, g.dtype()); };
            const Value m = average(now[1], g, options.beta1);
            const Value v = average(now[2], square(g), options.beta2);
            const Value m_bias = average(now[3], 1, options.beta1);
            const Value v_bias = average(now[4], 1, options.beta2);
            const Value p = options.weight_decay > 0 ? now[0] * typed(1 - rate * options.weight_decay) : now[0];
            const Value root = sqrt(v_bias);
            const Value direction = m / (sqrt(v) + typed(options.epsilon * root));
            return std::vector{p - typed(rate * root / m_bias) * direction, m, v, m_bias, v_bias};
          }) {}

}  // namespace backflow
