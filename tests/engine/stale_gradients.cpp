// grad() gives the gradient of the last loss or throws. It never gives that of an earlier loss.
#include <thread>

#include "../helpers.hpp"

namespace {

using Action = std::function<void()>;

/// Calls `test` with a function that leaves an action eager, and then with one that compiles it.
void test_eager_and_compiled(const std::function<void(Action (*)(Action))>& test) {
  test([](Action action) { return action; });
  test([](Action action) -> Action { return compile(std::move(action)); });
}

void check_stale(const Parameter& p) {
  check_error([&] { p.grad(); }, {"the parameter " + p.name(), "grad(loss, {p})"});
}

}  // namespace

TEST_CASE("a backward pass that does not reach a parameter makes its gradient stale") {
  test_eager_and_compiled([](auto wrap) {
    const Parameter a(2.0, "a"), b(3.0, "b"), total(0.0);
    const Action reach_both = wrap([&] { (a * b).backward(); }), reach_b = wrap([&] { (b * b).backward(); });
    const Action read_a = wrap([&] { total += a.grad(); });
    for (int iteration = 0; iteration < 5; ++iteration) {
      reach_both();
      read_a();
      reach_b();
      CHECK(b.grad().item() == 6);
      check_stale(a);
      check_error(read_a, {"the parameter a", "grad(loss, {p})"});
    }
    CHECK(total.item() == 15);
  });
}

TEST_CASE("two backward passes in one function leave only the second's gradients") {
  test_eager_and_compiled([](auto wrap) {
    const Parameter a(2.0, "a"), b(3.0, "b");
    const auto run_both = [&] {
      (a * b).backward();
      (b * b).backward();
    };
    wrap(run_both)();
    CHECK(b.grad().item() == 6);
    check_stale(a);
    check_error(wrap([&] { run_both(), a.grad(); }), {"the parameter a"});
  });
}

TEST_CASE("a step makes stale the gradients of only its own unreached parameters") {
  test_eager_and_compiled([](auto wrap) {
    const Parameter a(2.0, "a"), b(3.0, "b"), other(5.0, "other");
    const Sgd sgd({a, b}, {.rate = 0}), other_sgd({other}, {.rate = 0});
    const Action step_both = wrap([&] { sgd.step(a * b); }), step_b = wrap([&] { sgd.step(b * b); });
    for (int iteration = 0; iteration < 3; ++iteration) {
      step_both();
      other_sgd.step(square(other));
      check_elements(stack({a.grad(), b.grad(), other.grad()}), {3, 2, 10});
      step_b();
      check_stale(a);
      check_elements(stack({b.grad(), other.grad()}), {6, 10});
    }
    (a * a).backward();
    check_stale(b);
  });
}

TEST_CASE("grad, a failed pass and another thread's pass leave a gradient current") {
  const Parameter a(2.0, "a"), b(3.0, "b");
  (a * a).backward();
  grad(b * b, {b});
  check_error([] { Value(1).backward(); }, {"no Parameter"});
  std::thread([&] { (b * b).backward(); }).join();
  CHECK(a.grad().item() == 4);
  (a * a).backward();
  CHECK(b.grad().item() == 6);  // The thread that wrote it has ended.
}
