// backflow on the workloads of README.md, through its public names alone.
// BACKFLOW_THREADS sets the threads (1 by default); BACKFLOW_EAGER runs the tensor workloads without compile;
// BACKFLOW_LISTING prints the compiled programs; BACKFLOW_AVX2 turns AVX-512 off.
#include <hwy/targets.h>

#include <backflow/backflow.hpp>
#include <iostream>
#include <thread>

#include "peers/common.hpp"

namespace {

namespace bf = backflow;
using bf::Index, bf::Parameter, bf::Value;
using Parameters = std::vector<Parameter>;
using Loss = std::function<Value()>;
using namespace yardstick;

const int threads = std::getenv("BACKFLOW_THREADS") ? std::stoi(std::getenv("BACKFLOW_THREADS")) : 1;
const bool eager = std::getenv("BACKFLOW_EAGER") != nullptr;
const bool avx2_only = std::getenv("BACKFLOW_AVX2") != nullptr;

Parameters scalars(const std::vector<double>& values) {
  Parameters parameters;
  for (const double value : values) parameters.emplace_back(value);
  return parameters;
}

double gradient_norm(const Parameters& parameters) {
  double squares = 0;
  for (const Parameter& p : parameters) squares += std::pow(norm(p.grad().to_vector()), 2);
  return std::sqrt(squares);
}

/// `time` gets the call, compiled or not, and the first call's loss, which it may replace.
template <class Call, class Time>
void measure(const std::string& name, const Parameters& parameters, Call call, bool compiled, Time time) {
  const auto run = [&](const auto& f, double setup_us) {
    double loss = f().item();
    const double norm = gradient_norm(parameters), us = time(f, loss);
    report(name, avx2_only ? "backflow-avx2" : "backflow", us, setup_us, loss, norm, threads);
  };
  if (!compiled) return run(call, 0);
  const Stopwatch watch;
  const auto fast = bf::compile(call);
  fast();
  const double first_us = watch.us();
  fast();
  if (std::getenv("BACKFLOW_LISTING")) std::cerr << fast.listing();
  time.reset();
  run(fast, 2 * first_us - watch.us());
}

struct Calls {
  void reset() const {}
  double operator()(const auto& f, double& /*loss*/) const {
    warm_up([&] { f(); });
    return time_us([&] { f(); });
  }
};

template <class F>
void gradients(const std::string& name, const Parameters& parameters, F loss, bool compiled = !eager) {
  const auto call = [&] {
    Value now = loss();
    now.backward();
    return now;
  };
  measure(name, parameters, call, compiled, Calls());
}

/// Steps that go back to the first weights and state now and then.
struct Steps {
  explicit Steps(const bf::Optimizer& optimizer) : cells(optimizer.state()) {
    cells.insert(cells.end(), optimizer.parameters().begin(), optimizer.parameters().end());
    first.assign(cells.begin(), cells.end());
  }
  void reset() const {
    for (std::size_t i = 0; i < cells.size(); ++i) cells[i].assign(first[i]);
  }
  double operator()(const auto& f, double& /*loss*/) const {
    return time_us([&] { f(); }, [&] { reset(); });
  }

  Parameters cells;
  std::vector<Value> first;
};

struct Descents : Steps {
  using Steps::Steps;
  double operator()(const auto& f, double& loss) const {
    const double us = time_us([&] {
      reset();
      for (int i = 0; i < 2000; ++i) f();
    });
    loss = f().item();
    return us;
  }
};

template <class Time>
void steps(const std::string& name, const bf::Optimizer& optimizer, const Loss& loss) {
  const auto call = [&] {
    Value now = loss();
    optimizer.step(now);
    return now;
  };
  measure(name, optimizer.parameters(), call, !eager, Time(optimizer));
}

Loss line(const Parameters& p, const Rows& rows) {
  return [&p, x = bf::array(rows.x), y = bf::array(rows.y)] { return mean(square(p[0] * x + p[1] - y)); };
}

void curve(const std::string& name, std::size_t count) {
  const Rows rows = curve_rows(count);
  const Value x = bf::array(rows.x), y = bf::array(rows.y);
  const Parameters p = scalars(curve_start());
  gradients(name, p, [&] {
    return mse(p[0] * exp(-p[1] * x) + p[2] * exp(-square(x - p[3]) / square(p[4])) +
                   p[5] * exp(-square(x - p[6]) / square(p[7])),
               y);
  });
}

void logistic() {
  const Rows rows = logistic_rows();
  const Value x = bf::array(rows.x, {100000, 32}), y = bf::array(rows.y);
  const Parameter w(bf::array(logistic_start())), b(0.1);
  gradients("logistic", {w, b}, [&] {
    const Value z = matmul(x, w) + b;
    return mean(softplus(z) - y * z);
  });
}

void network(const std::string& name, const std::vector<Index>& sizes, bf::Activation activation, const Value& x,
             const Value& y, const bf::Loss& loss) {
  const bf::Mlp net(sizes, {.activation = activation, .dtype = bf::Dtype::f32});
  for (std::size_t l = 0; l + 1 < sizes.size(); ++l) {
    net.layers()[l].weight.assign(bf::array(mlp_weights(l, sizes[l], sizes[l + 1]), {sizes[l], sizes[l + 1]}));
  }
  steps<Steps>(name, bf::Adam(net.parameters()), [&] { return loss(net(x), y); });
}

template <class F>
Value floats(const bf::Shape& shape, F element) {
  return bf::array(table<float>(bf::count_elements(shape, "bench"), element), shape);
}

void small_network(const std::string& name, Index rows) {
  network(name, {13, 64, 64, 1}, bf::Activation::tanh, floats({rows, 13}, [](auto n) { return 2 * u(7, n) - 1; }),
          floats({rows, 1}, [](auto i) { return 2 * u(8, i) - 1; }), bf::mse);
}

void scalar_loop(const std::string& name, bool compiled) {
  const Parameters p = scalars(scalars_start());
  const auto loss = [&] {
    Value total = 0;
    for (int i = 0; i < 999; ++i) {
      total += 100 * square(p[i + 1] - square(p[i])) + square(1 - p[i]) + sin(p[i] * p[i + 1]);
    }
    return total;
  };
  gradients(name, p, loss, compiled);
}

/// Most of its nodes have several consumers.
void run_rk4_loop() {
  const Parameters p = scalars({1.5, 0.4});
  gradients("rk4-eager", p, [&] { return compute_sir_loss<Value>(p[0], p[1]); }, false);
}

}  // namespace

int main(int argc, char** argv) {
  setenv("YARDSTICK_HOUSES", BOSTON_CSV, 0);
  bf::set_threads(threads);
  if (threads > 1) std::thread([] {}).join();  // Reference counts are atomic from now on.
  if (avx2_only) {
    if (!(hwy::SupportedTargets() & HWY_AVX3)) return std::cerr << "This processor has no AVX-512 to turn off.\n", 1;
    hwy::DisableTargets(HWY_AVX3);
  }
  const Selection wanted(argc, argv);
  const Parameters kb = scalars({23, 90}), origin = scalars({0, 0}), ab = scalars({1.5, 0.7});
  if (wanted("line")) gradients("line", kb, line(kb, houses()));
  if (wanted("line-train")) steps<Descents>("line-train", bf::Sgd(origin, {.rate = 0.01}), line(origin, houses()));
  if (wanted("line-1m")) gradients("line-1m", kb, line(kb, line_rows(1000000)));
  if (wanted("curve-250")) curve("curve-250", 250);
  if (wanted("curve-100k")) curve("curve-100k", 100000);
  if (wanted("logistic")) logistic();
  if (wanted("mlp-32")) small_network("mlp-32", 32);
  if (wanted("mlp-506")) small_network("mlp-506", 506);
  if (wanted("mlp-wide")) {
    network("mlp-wide", {784, 256, 10}, bf::Activation::relu, floats({128, 784}, [](auto n) { return u(7, n); }),
            floats({128}, [](auto i) { return std::floor(10 * u(8, i)); }), bf::cross_entropy);
  }
  if (wanted("scalars-eager")) scalar_loop("scalars-eager", false);
  if (wanted("rk4-eager")) run_rk4_loop();
  if (wanted("scalars-replay")) scalar_loop("scalars-replay", true);
  const Parameter &a = ab[0], &b = ab[1];
  if (wanted("tiny-eager")) gradients("tiny-eager", ab, [&] { return log(a * b + exp(a)) * tanh(b) + a / b; }, false);
}
