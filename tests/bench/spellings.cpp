// Is it fast however it is written? Each row is a ratio of two times from this run, with the memory that the first
// took.
#include <backflow/backflow.hpp>
#include <fstream>

#include "peers/common.hpp"

using namespace backflow;
using Work = std::function<void()>;

namespace {

/// A line of /proc/self/status, in MB.
double megabytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  double kilobytes = NAN;
  for (std::string word; status >> word;) {
    if (word == field) status >> kilobytes;
  }
  return kilobytes / 1024;
}

double best_microseconds(const Work& work) {
  double best = INFINITY;
  for (const yardstick::Stopwatch all; all.us() < 150e3;) {
    const yardstick::Stopwatch once;
    work();
    best = std::min(best, once.us());
  }
  return best;
}

void compare(const char* name, const Work& work, const Work& baseline) {
  std::ofstream("/proc/self/clear_refs") << "5";  // This resets the peak.
  const double before = megabytes("VmRSS:");
  double us = best_microseconds(work);
  const double memory = megabytes("VmHWM:") - before, baseline_us = best_microseconds(baseline);
  if (us < 50e3) us = std::min(us, best_microseconds(work));
  std::printf("| %s | %.4g | %.2f | %.0f |\n", name, us, us / baseline_us, memory);
}

Value scalar_loop(const auto& p, Index count = 1000) {
  Value total = 0;
  for (Index i = 0; i + 1 < count; ++i) {
    total += 100 * square(p[i + 1] - square(p[i])) + square(1 - p[i]) + sin(p[i] * p[i + 1]);
  }
  return total;
}

void spellings() {
  std::vector<Parameter> p;
  for (const double start : yardstick::scalars_start()) p.emplace_back(start);
  const Parameter vector(array(yardstick::scalars_start()));
  const Sgd sgd(p, {.rate = 1e-9});
  const Work plain = [&] { scalar_loop(p).backward(); };
  compare(
      "the eager scalar loop with a named loss, to the plain one", [&] { scalar_loop(p).named("loss").backward(); },
      plain);
  compare("by `grad`", [&] { grad(scalar_loop(p), p); }, plain);
  compare("by `sgd.step`", [&] { sgd.step(scalar_loop(p)); }, plain);
  compare("on `p[i]` of one vector", [&] { scalar_loop(vector).backward(); }, plain);
}

Work regression(Index columns) {
  const Random rng;
  const Value x = rng.normal({140'000 / columns, columns}), y = rng.normal({140'000 / columns});
  const Parameter w(rng.normal({columns}));
  return compile([=] { mean(square(matmul(x, w) - y)).backward(); });
}

Work regression_on_argument(Index columns) {
  const Random rng;
  const Value table = rng.normal({140'000 / columns, columns}), y = rng.normal({140'000 / columns});
  const Parameter w(rng.normal({columns}));
  const auto step = compile([=](const Value& x) { mean(square(matmul(x, w) - y)).backward(); });
  return [=] { step(table); };
}

/// 34 calls that take so many batch lengths in turn.
Work batches(Index lengths) {
  const Mlp net({8, 16, 1});
  const auto step = compile([=](const Value& x) { mean(square(net(x))).backward(); });
  std::vector<Value> inputs(34);
  for (Index i = 0; Value& x : inputs) x = Random().normal({20 + i++ % lengths, 8});
  return [=] {
    for (const Value& x : inputs) step(x);
  };
}

Work look_ups(Index count) {
  const Parameter table(Random().normal({10'000, 16}));
  return [=] {
    compile([&] {
      Value total = 0;
      for (Index i = 0; i < count; ++i) total += sum(square(take(table, array({double(i), double(7 * i % 10'000)}))));
      total.backward();
    })();
  };
}

Work second_derivatives(Index count) {
  const Parameter x(Random().normal({count}));
  return [=] { hessian(sum(square(x)) * sum(sin(x)), x); };
}

Work loop_jacobian(Index count) {
  const Parameter x(Random().normal({count}));
  return [=] {
    std::vector<Value> ys(count);
    for (Index i = 0; i < count; ++i) ys[i] = sin(x[i] * x[(i + 1) % count]);
    jacobian(stack(ys), x);
  };
}

Work tied_neighbours(bool tied) {
  const Value spread = 3 * Random().uniform({100'000, 2}), x = tied ? floor(spread) : spread;
  return [=] { Knn(3).fit(x, sum(x, 1)).predict(x); };
}

}  // namespace

int main() {
  set_threads(1);
  std::printf("| work | µs | ratio | MB |\n|---|---|---|---|\n");
  spellings();
  compare("a regression on 140,000 numbers in 2 columns, to 32 columns", regression(2), regression(32));
  compare("in 3 columns", regression(3), regression(32));
  compare("in 7 columns", regression(7), regression(32));
  compare("in 15 columns", regression(15), regression(32));
  compare("in 3 columns, passed as an argument", regression_on_argument(3), regression_on_argument(32));
  compare("17 batch lengths in turn, to 16", batches(17), batches(16));
  compare("compiling and running 1,000 look-ups in a 1.3 MB table, to 100", look_ups(1000), look_ups(100));
  compare("`hessian` of 3,000 unknowns (72 MB), to 300", second_derivatives(3000), second_derivatives(300));
  compare("`jacobian` of a scalar loop of 1,000 (8 MB), to 100", loop_jacobian(1000), loop_jacobian(100));
  compare("`Knn` on 100,000 tied rows, to untied ones", tied_neighbours(true), tied_neighbours(false));
}
