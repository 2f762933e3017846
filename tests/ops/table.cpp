// A row for each op: its value against <cmath> or a precomputed result, and its first and second derivatives against
// finite differences; as scalar and tensor, in f64 and f32, eager and compiled, on each instruction set.
#include <algorithm>
#include <numeric>

#include "../helpers.hpp"

namespace {

struct ElementwiseCase {
  std::string name;
  Function op;
  std::function<double(double, double)> exact;
  double low = -2, high = 2;
};

#define ROW(value_expression, double_expression, ...)                                                                 \
  ElementwiseCase {                                                                                                   \
    #value_expression,                                                                                                \
        [](const Values& x) {                                                                                         \
          [[maybe_unused]] const Value &a = x[0], &b = x[1];                                                          \
          return value_expression;                                                                                    \
        },                                                                                                            \
        []([[maybe_unused]] double a, [[maybe_unused]] double b) -> double { return double_expression; }, __VA_ARGS__ \
  }

const CustomOp hypotenuse = custom_op(
    "hypot", [](double a, double b) { return std::hypot(a, b); },
    [](const Value& a, const Value& b) { return a / sqrt(a * a + b * b); },
    [](const Value& a, const Value& b) { return b / sqrt(a * a + b * b); });

const std::vector<ElementwiseCase> elementwise_rows{
    ROW(a + b, a + b, -2),
    ROW(a - b, a - b, -2),
    ROW(a * b, a* b, -2),
    ROW(a / b, a / b, 0.5),
    ROW(-a, -a, -2),
    ROW(square(a), a* a, -2),
    ROW(multiply_no_nan(a, b), a* b, -2),
    ROW(exp(a), std::exp(a), -2),
    ROW(expm1(a), std::expm1(a), -2),
    ROW(log(a), std::log(a), 0.1),
    ROW(log1p(a), std::log1p(a), -0.9),
    ROW(sqrt(a), std::sqrt(a), 0.1),
    ROW(pow(a, b), std::pow(a, b), 0.2),
    ROW(pow(a, 3), a * a * a, -2),
    ROW(sin(a), std::sin(a), -9, 9),
    ROW(cos(a), std::cos(a), -9, 9),
    ROW(tan(a), std::tan(a), -1.4, 1.4),
    ROW(atan(a), std::atan(a), -5, 5),
    ROW(tanh(a), std::tanh(a), -3, 3),
    ROW(sigmoid(a), 1 / (1 + std::exp(-a)), -5, 5),
    ROW(softplus(a), std::log(1 + std::exp(a)), -2),
    ROW(relu(a), std::max(a, 0.0), -2),
    ROW(abs(a), std::abs(a), -2),
    ROW(max(a, b), std::max(a, b), -2),
    ROW(min(a, b), std::min(a, b), -2),
    ROW(clamp(a, -1, 0.5), std::clamp(a, -1.0, 0.5), -2),
    ROW(where(a > 0, a* b, b), a > 0 ? a * b : b, -2),
    ROW((a < b) + 2 * (a <= b) + 4 * (a >= b), a < b ? 3 : 4, -2),
    ROW((a == b) + 2 * (a != b) + 4 * is_nan(a), 2, -2),
    ROW(hypotenuse(a, b), std::hypot(a, b), 0.5),
    ROW(erf(a), std::erf(a), -2),
    ROW(erfc(a), std::erfc(a), -2),
    ROW(normal_cdf(a), std::erfc(-a / std::sqrt(2.0)) / 2, -2),
    ROW(gelu(a), a* std::erfc(-a / std::sqrt(2.0)) / 2, -4, 4),
    ROW(lgamma(a), std::lgamma(a), 0.3, 9),
    ROW(asin(a), std::asin(a), -0.9, 0.9),
    ROW(acos(a), std::acos(a), -0.9, 0.9),
    ROW(atan2(a, b), std::atan2(a, b), -2),
    ROW(sinh(a), std::sinh(a), -2),
    ROW(cosh(a), std::cosh(a), -2),
    ROW(hypot(a, b), std::hypot(a, b), -2),
    ROW(log2(a), std::log2(a), 0.1),
    ROW(log10(a), std::log10(a), 0.1),
    ROW(floor(a) * b, std::floor(a) * b, -2),
    ROW(fabs(a), std::fabs(a), -2),
    ROW(((a > 0) & (b > 0)) + 2 * ((a > 0) | (b > 0)), (a > 0 && b > 0) + 2 * (a > 0 || b > 0), -2),
};

struct StructuralCase {
  std::string name;
  std::function<Value(const Value&)> op;
  Shape shape;
  Elements expected;
};

// All of these get x = [[1, 5, 2], [4, 3, 9]].
#define ON_X(expression) #expression, [](const Value& x) { return expression; }
const double e = std::exp(1.0);
const double first_sum = e + std::pow(e, 5) + e * e, second_sum = std::pow(e, 4) + std::pow(e, 3) + std::pow(e, 9);
double compute_softplus(double z) { return std::log1p(std::exp(z)); }

const std::vector<StructuralCase> structural_rows{
    {ON_X(sum(x)), {}, {24}},
    {ON_X(sum(x, 0)), {3}, {5, 8, 11}},
    {ON_X(sum(x, -1, true)), {2, 1}, {8, 16}},
    {ON_X(sum(stack({x, 2 * x}), {0, 2})), {2}, {24, 48}},
    {ON_X(cumsum(x, 1)), {2, 3}, {1, 6, 8, 4, 7, 16}},
    {ON_X((x[-1, -2])), {}, {3}},
    {ON_X(slice(x, -2, 3, 1)), {2, 2}, {5, 2, 3, 9}},
    {ON_X(transpose(stack({x}), 0, 2)), {3, 2, 1}, {1, 4, 5, 3, 2, 9}},
    {ON_X(matmul(stack({x, -x}), x[0])), {2, 2}, {30, 37, -30, -37}},
    {ON_X(max_pool(x, 2)), {1, 1}, {5}},
    {ON_X(average_pool(x, 2)), {1, 1}, {3.25}},
    {ON_X(conv2d(reshape(x, {1, 1, 2, 3}), reshape(slice(x, 0, 2, 1), {1, 1, 2, 2}))), {1, 1, 1, 2}, {51, 54}},
    {ON_X(diagonal(slice(x, 0, 2, 1))), {2}, {1, 3}},
    {ON_X(log_det(slice(x, 1, 3, 1))), {}, {std::log(39)}},
    {ON_X(solve(slice(x, 1, 3, 1), transpose(x)[0])), {2}, {1.0 / 39, 17.0 / 39}},
    {ON_X(solve_lower(slice(x, 1, 3, 1), transpose(x)[0])), {2}, {0.2, 3.4 / 9}},
    {ON_X(cholesky(matmul(x, transpose(x)))),
     {2, 2},
     {std::sqrt(30), 0, 37 / std::sqrt(30), std::sqrt(106 - 37.0 * 37 / 30)}},
    {ON_X(mean(x)), {}, {4}},
    {ON_X(mean(x, 0, true)), {1, 3}, {2.5, 4, 5.5}},
    {ON_X(max_of(x)), {}, {9}},
    {ON_X(max_of(x, 0)), {3}, {4, 5, 9}},
    {ON_X(min_of(x)), {}, {1}},
    {ON_X(min_of(x, 1, true)), {2, 1}, {1, 3}},
    {ON_X(argmax(x, 1)), {2}, {1, 2}},
    {ON_X(argmax(x, 0)), {3}, {1, 0, 1}},
    {ON_X(variance(x)), {}, {40.0 / 6}},
    {ON_X(variance(x, 0)), {3}, {2.25, 1, 12.25}},
    {ON_X(stddev(x)), {}, {std::sqrt(40.0 / 6)}},
    {ON_X(stddev(x, 0, true)), {1, 3}, {1.5, 1, 3.5}},
    {ON_X(norm(x)), {}, {std::sqrt(136)}},
    {ON_X(norm(x, 1)), {2}, {std::sqrt(30), std::sqrt(106)}},
    {ON_X(logsumexp(x)), {}, {std::log(first_sum + second_sum)}},
    {ON_X(logsumexp(x, 1)), {2}, {std::log(first_sum), std::log(second_sum)}},
    {ON_X(softmax(x, 1)[0]), {3}, {e / first_sum, std::pow(e, 5) / first_sum, e * e / first_sum}},
    {ON_X(log_softmax(x, 0)[0]), {3}, {-compute_softplus(3), -compute_softplus(-2), -compute_softplus(7)}},
    {ON_X(matmul(x, transpose(x))), {2, 2}, {30, 37, 37, 106}},
    {ON_X(matmul(transpose(x), x)[2]), {3}, {38, 37, 85}},
    {ON_X(matmul(x, x[0])), {2}, {30, 37}},
    {ON_X(matmul(sum(x, 1), x)), {3}, {72, 88, 160}},
    {ON_X(matmul(x[0], x[1])), {}, {37}},
    {ON_X(transpose(x)), {3, 2}, {1, 4, 5, 3, 2, 9}},
    {ON_X(transpose(stack({x, -x}), {1, 2, 0})[1]), {3, 2}, {4, -4, 3, -3, 9, -9}},
    {ON_X(reshape(x, {3, -1})), {3, 2}, {1, 5, 2, 4, 3, 9}},
    {ON_X(broadcast_to(reshape(x[0], {3, 1}), {2, 3, 2})), {2, 3, 2}, {1, 1, 5, 5, 2, 2, 1, 1, 5, 5, 2, 2}},
    {ON_X(slice(x, 1, 3, 1)), {2, 2}, {5, 2, 3, 9}},
    {ON_X(take(x, {2, 0, 2}, 1)), {2, 3}, {2, 1, 2, 9, 4, 9}},
    {ON_X(take(x, 1)), {3}, {4, 3, 9}},
    {ON_X(concat({x, slice(x, 0, 1, 1)}, 1)), {2, 4}, {1, 5, 2, 1, 4, 3, 9, 4}},
    {ON_X(stack({x[0], x[1]}, 1)), {3, 2}, {1, 4, 5, 3, 2, 9}},
    {ON_X(slice(x, 0, 1) * sum(x, 1, true)), {2, 3}, {8, 40, 16, 16, 80, 32}},
    {ON_X(mse(x[0], x[1])), {}, {62.0 / 3}},
    {ON_X(mae(x[0], x[1])), {}, {4}},
    {ON_X(huber(x[0], x[1], 2.5)), {}, {(4.375 + 2 + 14.375) / 3}},
    {ON_X(binary_cross_entropy(x[0] - 3, x[1] / 10)),
     {},
     {(compute_softplus(-2) + 0.8 + compute_softplus(2) - 0.6 + compute_softplus(-1) + 0.9) / 3}},
    {ON_X(cross_entropy(x, array({0, 2}))), {}, {(std::log(first_sum) - 1 + std::log(second_sum) - 9) / 2}},
};

/// Once finite differences have verified eager f64, the other modes must match it.
void check_all_modes(const Function& op, const Values& inputs, const Elements& expected) {
  const Function nonlinear = [&](const Values& x) { return sin(op(x) * 0.25); };  // This varies the incoming gradient.
  CHECK_NOTHROW(check_gradients(nonlinear, inputs));
  const Values reference = compute_value_and_gradients(nonlinear, inputs, false, true);
  for (const Dtype dtype : {Dtype::f64, Dtype::f32}) {
    Values cast_inputs;
    for (const Value& x : inputs) cast_inputs.push_back(astype(x, dtype));
    const double tolerance = dtype == Dtype::f64 ? 1e-13 : 1e-4;
    for (const bool compiled : {false, true}) {
      INFO(std::string(get_dtype_name(dtype)), std::string(compiled ? " compiled" : " eager"));
      check_elements(compute_value_and_gradients(op, cast_inputs, compiled)[0], expected, tolerance, 0.01);
      const Values results = compute_value_and_gradients(nonlinear, cast_inputs, compiled, true);
      for (std::size_t i = 0; i < results.size(); ++i) {
        CHECK(results[i].dtype() == dtype);
        check_elements(results[i], reference[i].to_vector(), tolerance, 1);
      }
    }
  }
}

}  // namespace

TEST_CASE("elementwise ops") {
  on_each_instruction_set([] {
    for (const ElementwiseCase& row : elementwise_rows) {
      for (const auto& [left, right] :
           std::vector<std::pair<Shape, Shape>>{{{}, {}}, {{37}, {37}}, {{}, {5}}, {{5}, {}}}) {
        INFO(row.name);
        const Random rng(row.name.size());
        const Values inputs{row.low + (row.high - row.low) * rng.uniform(left),
                            row.low + (row.high - row.low) * rng.uniform(right)};
        Elements expected(row.op(inputs).size());
        for (Index i = 0; i < std::ssize(expected); ++i) {
          expected[i] =
              row.exact(get_element(inputs[0], left.empty() ? 0 : i), get_element(inputs[1], right.empty() ? 0 : i));
        }
        check_all_modes(row.op, inputs, expected);
      }
    }
  });
}

TEST_CASE("stored local derivatives give the same gradients as compute_vjp") {
  for (const ElementwiseCase& row : elementwise_rows) {
    INFO(row.name);
    const Parameter a(0.7), b(1.3);
    const Value y = row.op({a, b}) * a * b;
    y.backward();
    check_elements(stack({a.grad(), b.grad()}), stack(grad(y, {a, b})).to_vector(), 1e-15, 1);
  }
}

TEST_CASE("reductions, shape ops and losses") {
  on_each_instruction_set([] {
    for (const StructuralCase& row : structural_rows) {
      INFO(row.name);
      const Value x = array({1, 5, 2, 4, 3, 9}, {2, 3});
      CHECK(row.op(x).shape() == row.shape);
      check_all_modes([&](const Values& xs) { return row.op(xs[0]); }, {x}, row.expected);
    }
  });
}
