// Every op, in a random graph over tensors that are large enough to be tiled and split among threads. Eager code,
// compiled code with and without fast_math, finite differences and all thread counts must agree.
#include "../random_graph_generator.hpp"

namespace {

/// Operands of every lower rank, and then the large tensor that they broadcast to. With many channels, the sums over
/// the batch are large enough to be tiled too.
Values make_large_inputs(unsigned seed, Dtype dtype) {
  const Random rng(seed);
  const Index channels = 3 + seed % 4 * 40, height = 17 + seed % 11, width = 13 + seed % 19;
  const Index batch = 110'000 / (channels * height * width) + 1;
  Values inputs;
  for (const Shape& shape : std::vector<Shape>{{},
                                               {width},
                                               {height, 1},
                                               {channels, 1, 1},
                                               {channels, height, 1},
                                               {batch, 1, 1, width},
                                               {batch, channels, height, width}}) {
    inputs.push_back(rng.normal(shape, dtype));
  }
  return inputs;
}

/// In f32, rounding moves a few elements across a non-differentiable point, so only the norm is compared.
void check_close(const Values& actual, const Values& expected) {
  for (std::size_t i = 0; i < expected.size(); ++i) {
    INFO("result ", i);
    REQUIRE(actual[i].shape() == expected[i].shape());
    const double tolerance = expected[i].dtype() == Dtype::f64 ? 1e-10 : 1e-2;
    CHECK(norm(actual[i] - expected[i]).item() <= tolerance * (1 + norm(expected[i]).item()));
  }
}

/// Compares each input's gradient with a central difference along a random direction. A step may cross a
/// discontinuity, and then a shorter one is tried.
void check_finite_differences(const Function& f, const Values& inputs, std::span<const Value> gradients) {
  const Random rng(11);
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const Value direction = rng.uniform(inputs[k].shape()) + 0.5;
    const double expected = sum(gradients[k] * direction).item();
    const auto evaluate_at = [&](double step) {
      Values perturbed = inputs;
      perturbed[k] = inputs[k] + step * direction;
      return f(perturbed).item();
    };
    double difference = NAN;
    for (const double step : {1e-7, 1e-8, 1e-9}) {
      if (!is_close(difference, expected, 1e-4, 1)) difference = (evaluate_at(step) - evaluate_at(-step)) / (2 * step);
    }
    CHECK_MESSAGE(is_close(difference, expected, 1e-4, 1), "input ", k, ": ", difference, " is not ", expected);
  }
}

void check_large_graph(unsigned seed, Dtype dtype) {
  const RandomOp& op = get_all_ops()[seed % get_all_ops().size()];
  INFO("seed ", seed, ", ", std::string(get_dtype_name(dtype)), ": ", op.name);
  const Values inputs = make_large_inputs(seed, dtype);
  const Function f = [&](const Values& xs) { return RandomGraphGenerator(seed, xs).generate_graph_around(op, 4); };
  const CompiledFunction::Body differentiate = [&](std::span<const Value> arguments) {
    const Values xs(arguments.begin(), arguments.end());
    const Value y = f(xs);
    Values results = grad(y, xs);
    results.push_back(y);
    return results;
  };
  Values eager;
  for (const CompiledFunction::Body& run :
       std::array<CompiledFunction::Body, 3>{differentiate, CompiledFunction(differentiate, {.fast_math = true}),
                                             CompiledFunction(differentiate, {.fast_math = false})}) {
    set_threads(1);
    const Values serial = run(inputs);
    set_threads(2 + static_cast<int>(seed % 2));
    CHECK(std::ranges::equal(serial, run(inputs), have_same_bits));
    if (eager.empty()) eager = serial;
    check_close(serial, eager);
  }
  if (dtype == Dtype::f64) check_finite_differences(f, inputs, eager);
}

}  // namespace

TEST_CASE("random graphs of large tensors, around each op") {
  const char* const setting = std::getenv("BACKFLOW_SEEDS");
  const std::size_t seed_count = std::max(get_all_ops().size(), setting ? std::stoul(setting) : 0);
#ifdef __SANITIZE_THREAD__  // It is 50 times slower, and most ops share the code that runs on several threads.
  const unsigned seed_step = setting ? 1 : 7;
#else
  const unsigned seed_step = 1;
#endif
  for (unsigned seed = 0; seed < seed_count; seed += seed_step) {
    check_large_graph(seed, Dtype::f64);
    if (seed % 3 == 0) check_large_graph(seed, Dtype::f32);
  }
}
