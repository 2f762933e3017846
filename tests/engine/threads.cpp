#include <atomic>
#include <thread>

#include "../helpers.hpp"

TEST_CASE("threads share values, parameters and a compiled function") {
  const Parameter w(2.0);
  const Value data = ones({100}), shared = w * data;
  const auto compiled = compile([&](const Value& x) { return Values{sum(w * x), x * w}; });
  std::atomic<int> mismatch_count = 0;
  std::vector<std::thread> threads;
  for (int t = 1; t <= 8; ++t) {
    threads.emplace_back([&, t] {
      for (int i = 0; i < 200; ++i) {
        mismatch_count += grad(sum(square(shared)) * t, {w})[0].item() != 400.0 * t;
        const Index n = 1 + (t * i) % 23;
        const Values results = compiled(slice(data, 0, n));
        mismatch_count += results[0].item() != 2.0 * double(n) || results[1].to_vector() != Elements(n, 2);
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(mismatch_count == 0);
}

TEST_CASE("results are bitwise identical for any thread count") {
  const Random rng(5);
  const Values inputs{rng.normal({20011, 24}), rng.normal({24, 17}), rng.normal({150, 300}), rng.normal({400'003})};
  const Function f = [](const Values& x) {
    return mean(tanh(matmul(x[0], x[1]))) + mean(square(matmul(x[2], transpose(x[2])))) + variance(exp(x[3])) +
           norm(matmul(x[0], transpose(x[1])[0]));
  };
  for (const bool compiled : {false, true}) {
    set_threads(1);
    const Values serial = compute_value_and_gradients(f, inputs, compiled);
    for (const int thread_count : {3, 2}) {
      set_threads(thread_count);
      const Values parallel = compute_value_and_gradients(f, inputs, compiled);
      for (std::size_t i = 0; i < serial.size(); ++i) CHECK(have_same_bits(serial[i], parallel[i]));
    }
  }
  check_error([] { set_threads(0); }, {"at least 1"});
}
