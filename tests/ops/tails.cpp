// Values near the limits of a dtype's range, and long sums. The special functions' expected values are from mpmath.
#include <cfenv>

#include "../helpers.hpp"

namespace {

/// The value of f at x, its gradient and, if `expected` has them, its second derivatives: eagerly and compiled.
void check_tail(const std::function<Value(const Value&)>& f, const Value& x, const std::vector<Elements>& expected,
                double tolerance = 1e-13) {
  for (const bool compiled : {false, true}) {
    const Values results = compute_value_and_gradients([&](const Values& xs) { return f(xs[0]); }, {x}, compiled, true);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      INFO("derivative ", i, ", compiled ", compiled);
      check_elements(results[i], expected[i], tolerance);
    }
  }
}

Value cast_to_f32(const Value& x) { return astype(x, Dtype::f32); }

}  // namespace

TEST_CASE("softmax, log_softmax and cross_entropy preserve small probabilities") {
  const double tiny = std::exp(-40.0);
  check_tail([](const Value& x) { return log_softmax(x)[0]; }, cast_to_f32(array({17, 0})),
             {{-std::log1p(std::exp(-17.0))}, {std::exp(-17.0), -std::exp(-17.0)}}, 1e-5);
  check_tail([](const Value& x) { return cross_entropy(x, 0); }, array({40, 0}), {{tiny}, {-tiny, tiny}});
  check_tail([](const Value& x) { return softmax(x)[0]; }, array({40, 0}), {{1}, {tiny, -tiny}});
}

TEST_CASE("an infinite logit gets probability 1") {
  check_elements(softmax(array({1, inf})), {0, 1});
  check_tail([](const Value& x) { return logsumexp(x); }, array({1, inf}), {{inf}, {0, 1}});
}

TEST_CASE("means and variances do not overflow in intermediate results") {
  check_tail([](const Value& x) { return mean(x); }, cast_to_f32(array({3e38, 3e38, 3e38})), {{3e38}}, 1e-6);
  check_tail([](const Value& x) { return variance(x); }, cast_to_f32(broadcast_to(array({1e18, -1e18}), {500, 2})),
             {{1e36}}, 1e-5);
}

TEST_CASE("the square of a norm is smooth at 0") {
  const Parameter x(zeros({2}));
  check_elements(hessian(square(norm(x)), x), {2, 0, 0, 2});
  check_elements(hessian(square(stddev(x)), x), {0.5, -0.5, -0.5, 0.5});
  const Parameter small(cast_to_f32(array({3e-25, 4e-25})));
  check_elements(grad(square(norm(small)), {small})[0], {6e-25, 8e-25}, 1e-6);
}

TEST_CASE("long sums in f32 keep their precision") {
  const Parameter p(ones({2}, Dtype::f32));
  check_elements(grad(mean(take(p, zeros({3'000'000}))), {p})[0], {1, 0}, 1e-5);
  const Value all_ones = ones({3'000'000}, Dtype::f32);
  check_elements(matmul(0.1 * all_ones, all_ones), {300'000}, 1e-5);
}

TEST_CASE("denormal numbers and the rounding mode") {
  on_each_instruction_set([] {
    check_elements(tanh(array({5e-324, -5e-324})), {5e-324, -5e-324}, 0);
    std::fesetround(FE_UPWARD);
    const Value power = pow(array({2, 2}), array({4, 4}));
    std::fesetround(FE_TONEAREST);
    check_elements(power, {16, 16}, 1e-14);
  });
}

TEST_CASE("special functions in their tails") {
  const auto log_gamma = [](const Value& x) { return lgamma(x); };
  check_tail([](const Value& x) { return normal_cdf(x); }, array({-30}),
             {{4.9067139271481871e-198}, {1.4736461348785475e-196}}, 1e-15);
  check_tail([](const Value& x) { return erfc(x); }, array({20}),
             {{5.3958656116079009e-176}, {-2.1610374743867985e-174}}, 1e-15);
  check_tail(log_gamma, array({0.5, -2.3}),
             {{0.57236494292470009, 0.36956666345500804},
              {-1.9635100260214235, 3.3173231575618227},
              {4.9348022005446793, 14.725912160961291}});
  check_tail(log_gamma, array({1e10}), {{220258509288.81058}, {23.025850929890457}});
  check_tail([](const Value& x) { return hypot(x, 4e200); }, array({3e200}), {{5e200}, {0.6}});
}

TEST_CASE("a template that was written for double takes a Value") {
  const auto formula = []<class T>(const T& x) -> T {
    using std::atan2, std::erf, std::fabs, std::sinh;
    return erf(x) * sinh(fabs(x)) + atan2(x, T(2));
  };
  check_elements(formula(Value(-0.7)), {formula(-0.7)});
}
