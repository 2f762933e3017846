// Compiled and eager results must agree for any graph.
#include <algorithm>
#include <random>

#include "../random_graph_generator.hpp"

namespace {

void check_agreement(const Function& f, const Values& inputs) {
  const Values eager = compute_value_and_gradients(f, inputs, false),
               compiled = compute_value_and_gradients(f, inputs, true);
  for (std::size_t i = 0; i < eager.size(); ++i) {
    INFO("result ", i);
    double magnitude = 1;
    for (const double x : eager[i].to_vector())
      magnitude = std::isfinite(x) ? std::max(magnitude, std::abs(x)) : magnitude;
    CHECK(compiled[i].shape() == eager[i].shape());
    check_elements(compiled[i], eager[i].to_vector(), eager[i].dtype() == Dtype::f64 ? 1e-10 : 3e-3, magnitude);
  }
}

const unsigned seed_count = std::getenv("BACKFLOW_SEEDS") ? std::stoi(std::getenv("BACKFLOW_SEEDS")) : 150;

}  // namespace

TEST_CASE("random graphs of tensors") {
  on_each_instruction_set([] {
    for (unsigned seed = 0; seed < seed_count; ++seed) {
      INFO("seed ", seed);
      const Dtype dtype = seed % 4 == 3 ? Dtype::f32 : Dtype::f64;
      const Index n = seed % 10 == 0 ? 3000 + seed : 1 + seed % 67, m = 1 + seed % 13;
      const Random rng(seed);
      Values inputs;
      for (const Shape& shape : std::vector<Shape>{{}, {m, m}, {m}, {n}, {n, 1}, {n, m}}) {
        inputs.push_back(rng.normal(shape, dtype));
      }
      if (seed % 5 == 1) {
        const double special = std::array{0.0, inf, -inf, not_a_number, 1e-310}[seed / 5 % 5];
        inputs.back() = where(rng.uniform({n, m}) < 0.1, special, inputs.back());
      }
      check_agreement([&](const Values& xs) { return RandomGraphGenerator(seed, xs).generate_graph(30); }, inputs);
    }
  });
}

TEST_CASE("random graphs with empty tensors and captured values") {
  for (unsigned seed = 0; seed < seed_count; ++seed) {
    INFO("seed ", seed);
    const Random rng(seed);
    const Index n = seed % 3, m = 1 + seed % 4;
    const Value captured = tanh(rng.normal({m, m}));
    const auto graph = [&](Values xs) {
      xs.push_back(captured);
      xs.push_back(take(matmul(xs[1], captured), zeros({0})));
      return sum(RandomGraphGenerator(seed, xs).generate_graph(30));
    };
    check_agreement(graph, {rng.normal(), rng.normal({m, m}), rng.normal({n}), rng.normal({n, m}), rng.normal({m, 0})});
  }
}

// These use tolerances relative to their own results, however small those are.
TEST_CASE("random sums of differences at a large offset") {
  for (unsigned seed = 0; seed < seed_count; ++seed) {
    INFO("seed ", seed);
    const Random rng(seed);
    const Index count = 10 + seed % 90;
    const Value differences = rng.integers(-9, 10, {count}), starts = 1.7e15 + rng.integers(0, 1000, {count});
    const auto sum_differences = compile([&](const Value& a, const Value& b) {
      Value total = 0;
      for (Index i = 0; i < count; ++i) {
        total = seed % 3 == 0 ? total + (a[i] - b[i]) : seed % 3 == 1 ? total - (b[i] - a[i]) : (a[i] + -b[i]) + total;
      }
      return total;
    });
    CHECK(sum_differences(starts + differences, starts).item() == sum(differences).item());
  }
}

TEST_CASE("random products at extreme scales") {
  for (unsigned seed = 0; seed < 4 * seed_count; ++seed) {
    INFO("seed ", seed);
    const Dtype dtype = seed % 2 == 0 ? Dtype::f32 : Dtype::f64;
    const auto graph = [&](const Values& xs) {
      std::mt19937 engine(seed);
      const auto scale = [&] { return std::pow(10, (dtype == Dtype::f32 ? 1 : 8) * (double(engine() % 41) - 20)); };
      const auto factor = [&] {
        const Value scaled = xs[engine() % 2] * scale();
        const Value rescaled = scaled * scale();
        return engine() % 2 == 0 ? square(rescaled) : rescaled;
      };
      const Value left = factor(), right = factor();
      return sum((engine() % 2 == 0 ? left * right : left / right) * scale());
    };
    const Random rng(seed);
    const Values inputs{1 + rng.uniform({40}, dtype), 1 + rng.uniform({40}, dtype)};
    const Values eager = compute_value_and_gradients(graph, inputs, false),
                 compiled = compute_value_and_gradients(graph, inputs, true);
    if (!std::isfinite(eager[0].item())) continue;
    check_elements(compiled[0], eager[0].to_vector(), dtype == Dtype::f32 ? 1e-5 : 1e-13,
                   dtype == Dtype::f32 ? 1e-36 : 1e-306);
  }
}

TEST_CASE("random loops over scalars") {
  for (unsigned seed = 0; seed < seed_count; ++seed) {
    INFO("seed ", seed);
    const Dtype dtype = seed % 4 == 3 ? Dtype::f32 : Dtype::f64;
    const Index count = 5 + seed % 60;
    const Random rng(seed);
    Values inputs{rng.normal({}, dtype), rng.normal({count}, dtype)};
    for (Index i = 0; i < (seed % 2 == 0 ? count : 3); ++i) inputs.push_back(rng.normal({}, dtype));
    check_agreement([&](const Values& xs) { return RandomGraphGenerator(seed, xs).generate_loop(count); }, inputs);
  }
}
