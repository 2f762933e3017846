// Common usage errors, and the state that a caller may leave the process in.
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>

#include "../helpers.hpp"

template <class Target>
concept CanAssign = requires { std::declval<Target>() = 0.0; };
static_assert(CanAssign<Value&> && !CanAssign<decltype(Value()[2])> &&
              !CanAssign<decltype(std::declval<Parameter>().grad())>);

TEST_CASE("adding to a copy of a parameter does not build a sum") {
  const Parameter w(2.0, "w"), b(1.0, "b");
  auto act = b;
  check_error([&] { act += w * 3; }, {"Value act = b", "the parameter w"});
  CHECK(b.item() == 1);
  (w * b).backward();
  b -= 0.25 * (b.grad() + 0.5 * b);
  CHECK(b.item() == 0.375);
  w -= grad(square(w * b), {w})[0] + 0.5 * w;
  CHECK(w.item() == 2 - 4 * 0.375 * 0.375 - 1);
}

TEST_CASE("backward on a loss that was built before the last update is an error") {
  const Parameter w(1.0, "w");
  const Value loss = square(w);
  loss.backward();
  w -= 0.1 * w.grad();
  check_error([&] { loss.backward(); }, {"earlier value of the parameter w", "rebuild the loss"});
}

TEST_CASE("train rejects a parameter that the optimizer does not update") {
  const Mlp net({1, 1});
  const Parameter unregistered(1.0, "temperature");
  const auto loss = [&](const Value& prediction, const Value& target) {
    return mse(prediction / unregistered, target);
  };
  for (const bool compiled : {false, true}) {
    check_error([&] { train(net, loss, Sgd(net.parameters()), ones({4}), ones({4}), {.compiled = compiled}); },
                {"the parameter temperature", "parameters()"});
  }
}

TEST_CASE("the broadcast error for a reduced axis suggests keep_dims") {
  check_error([] { ones({2, 3}) - mean(ones({2, 3}), -1); }, {"keep_dims"});
}

TEST_CASE("stop_gradient releases the graph") {
  CHECK(topological_order(stop_gradient(exp(ones({3})) + 1)).size() == 1);
}

TEST_CASE("the caller's rounding mode does not affect the kernels") {
  std::fesetround(FE_UPWARD);
  const Value eager = pow(full({40}, 2), 4);
  const Value compiled = compile([](const Value& x, const Value& n) { return pow(x, n); })(full({40}, 2), 4);
  const int final_mode = std::fegetround();
  std::fesetround(FE_TONEAREST);
  check_elements(concat({eager, compiled}), Elements(80, 16), 0);
  CHECK(final_mode == FE_UPWARD);
}

#ifdef __SSE__
TEST_CASE("threads flush denormals if the caller does") {
  const Value x = full({1'000'000}, 1e-160);
  set_threads(2);
  CHECK(get_element(x * x, 999'999) > 0);
  const unsigned original_mxcsr = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(original_mxcsr | 0x8040);
  const Value flushed = x * x;
  __builtin_ia32_ldmxcsr(original_mxcsr);
  CHECK(max_of(flushed).item() == 0);
}
#endif

TEST_CASE("a forked child can use threads after its parent has") {
  set_threads(2);
  const Value x = ones({2'000'000});
  CHECK(sum(x + x).item() == 4e6);
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(sum(x + x).item() == 4e6 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}
