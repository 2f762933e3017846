// Inputs on which other libraries have given NaN or an incorrect derivative.
#include "../helpers.hpp"

namespace {

/// `expected` is the value, the first derivatives, and then as many second derivatives as are of interest. Each input
/// is tested as a scalar and as a constant tensor, eagerly and compiled.
void check_elementwise_case(const Function& f, const Elements& point, const Elements& expected,
                            const std::vector<Dtype>& dtypes = {Dtype::f64, Dtype::f32}) {
  on_each_instruction_set([&] {
    for (const Dtype dtype : dtypes) {
      for (const Shape& shape : {Shape{}, Shape{35}}) {
        for (const bool compiled : {false, true}) {
          Values xs;
          for (const double x : point) xs.push_back(full(shape, x, dtype));
          const Values results = compute_value_and_gradients(f, xs, compiled, true);
          for (std::size_t i = 0; i < expected.size(); ++i) {
            INFO("result ", i, " in ", std::string(get_dtype_name(dtype)), ", size ", xs[0].size(), ", compiled ",
                 compiled);
            check_elements(results[i], Elements(xs[0].size(), expected[i]), dtype == Dtype::f64 ? 1e-15 : 1e-6);
          }
        }
      }
    }
  });
}

void check_tensor_case(const Function& f, const Elements& point, const Elements& value, const Elements& gradient,
                       const std::vector<Dtype>& dtypes = {Dtype::f64, Dtype::f32}) {
  for (const Dtype dtype : dtypes) {
    for (const bool compiled : {false, true}) {
      const Values results = compute_value_and_gradients(f, {astype(array(point), dtype)}, compiled);
      check_elements(results[0], value, dtype == Dtype::f64 ? 1e-15 : 1e-6);
      check_elements(results[1], gradient, dtype == Dtype::f64 ? 1e-15 : 1e-6);
    }
  }
}

#define MAKE_FUNCTION(expression)                               \
  [](const Values& v) {                                         \
    [[maybe_unused]] const Value &x = v.front(), &y = v.back(); \
    return expression;                                          \
  }
#define CHECK_ELEMENTWISE(expression, ...)                          \
  {                                                                 \
    INFO(#expression);                                              \
    check_elementwise_case(MAKE_FUNCTION(expression), __VA_ARGS__); \
  }
#define CHECK_TENSOR(expression, ...)                          \
  {                                                            \
    INFO(#expression);                                         \
    check_tensor_case(MAKE_FUNCTION(expression), __VA_ARGS__); \
  }

}  // namespace

TEST_CASE("powers") {
  CHECK_ELEMENTWISE(pow(x, 0), {0}, {1, 0, 0});
  CHECK_ELEMENTWISE(pow(x, 1), {0}, {0, 1, 0});
  CHECK_ELEMENTWISE(pow(x, 2), {0}, {0, 0, 2});
  CHECK_ELEMENTWISE(pow(x, y), {0, 2}, {0, 0, 0, 2, 0});
  CHECK_ELEMENTWISE(pow(x, 3), {-2}, {-8, 12, -12});
  CHECK_ELEMENTWISE(square(exp(x) - 1), {0}, {0, 0, 2});
  CHECK_ELEMENTWISE(square(sqrt(x)), {0}, {0, 0});
}

TEST_CASE("non-differentiable points and ties") {
  CHECK_ELEMENTWISE(abs(x), {0}, {0, 0});
  CHECK_ELEMENTWISE(relu(x), {0}, {0, 0});
  CHECK_ELEMENTWISE(max(x, y), {1, 1}, {1, 0.5, 0.5});
  CHECK_ELEMENTWISE(min(x, y), {1, 1}, {1, 0.5, 0.5});
  CHECK_ELEMENTWISE(max(x, 0) + log1p(exp(-abs(x))), {0}, {std::log(2), 0.5});
  CHECK_TENSOR(max_of(x), {3, 1, 3}, {3}, {0.5, 0, 0.5});
  CHECK_TENSOR(norm(x), {0, 0}, {0}, {0, 0});
  CHECK_TENSOR(stddev(x), {0.1, 0.1, 0.1}, {0}, {0, 0, 0});
  CHECK_TENSOR(binary_cross_entropy(x, 1), {0}, {std::log(2)}, {-0.5});
}

TEST_CASE("a gradient of zero stays zero") {
  CHECK_ELEMENTWISE(where(x > 0, sqrt(x), x), {-1}, {-1, 1, 0});
  CHECK_ELEMENTWISE(where(x == 0, 1, sin(x) / x), {0}, {1, 0, 0});
  CHECK_ELEMENTWISE(sqrt(relu(x)), {-1}, {0, 0, 0});
  CHECK_ELEMENTWISE(sqrt(max(x, 0)), {-1}, {0, 0, 0});
  CHECK_ELEMENTWISE(1 / (1 + exp(-x)), {-800}, {0, 0});
  const Value data = array({1, not_a_number, 3});
  check_tensor_case([&](const Values& w) { return sum(where(is_nan(data), 0, w[0] * astype(data, w[0].dtype()))); },
                    {2}, {8}, {4});
}

TEST_CASE("extreme arguments") {
  CHECK_ELEMENTWISE(sigmoid(x), {40}, {1, 4.248354255291589e-18, -4.248354255291589e-18});
  CHECK_ELEMENTWISE(tanh(x), {20}, {1, 1.6993417021166356e-17});
  CHECK_ELEMENTWISE(expm1(x), {-40}, {-1, 4.248354255291589e-18});
  CHECK_ELEMENTWISE(softplus(x), {21}, {21.000000000758256});
  CHECK_ELEMENTWISE(softplus(x), {800}, {800, 1, 0});
  CHECK_ELEMENTWISE(softplus(x), {-800}, {0, 0, 0});
  CHECK_ELEMENTWISE(x / y, {1e-200, 1e-200}, {1, 1e200, -1e200}, {Dtype::f64});
  CHECK_ELEMENTWISE(x / y, {1e-30, 1e-30}, {1, 1e30, -1e30});
  CHECK_TENSOR(norm(x), {3e200, 4e200}, {5e200}, {0.6, 0.8}, {Dtype::f64});
  CHECK_TENSOR(norm(x), {3e-30, 4e-30}, {5e-30}, {0.6, 0.8});
  CHECK_TENSOR(binary_cross_entropy(x, 0), {50}, {50}, {1});
  CHECK_TENSOR(binary_cross_entropy(x, 1), {40}, {4.248354255291589e-18}, {-4.248354255291589e-18});
  CHECK_TENSOR(cross_entropy(x, 1), {1000, 0, -1000}, {1000}, {1, -1, 0});
  CHECK_TENSOR(cross_entropy(x, 1), {-inf, 0, 0}, {std::log(2)}, {0, -0.5, 0.5});
  CHECK_TENSOR(logsumexp(x), {-inf, -inf}, {-inf}, {0, 0});
  CHECK_TENSOR(variance(x), {1e9 + 1, 1e9 + 2, 1e9 + 3}, {2.0 / 3}, {-2.0 / 3, 0, 2.0 / 3}, {Dtype::f64});
}

TEST_CASE("NaN always propagates") {
  CHECK_ELEMENTWISE(relu(x), {not_a_number}, {not_a_number});
  CHECK_ELEMENTWISE(max(x, 0) + 0 * y, {not_a_number, 1}, {not_a_number});
  CHECK_ELEMENTWISE(min(0, x), {not_a_number}, {not_a_number});
  CHECK_ELEMENTWISE(clamp(x, 0, 1), {not_a_number}, {not_a_number});
  for (const Index index : {0, 3, 50, 99}) {
    Elements elements(100, 1);
    elements[index] = not_a_number;
    for (const Value& y :
         {max_of(array(elements)), max_of(max_of(array(elements, {50, 2}), 0)), min_of(array(elements)),
          logsumexp(array(elements)), norm(array(elements)), stddev(array(elements))}) {
      CHECK(std::isnan(y.item()));
    }
  }
}

TEST_CASE("max_of finds the maximum, or a NaN, in any row of any shape") {
  on_each_instruction_set([] {
    for (const Index width : {1, 3, 8, 33, 130}) {
      for (const Index rows : {Index{1}, Index{2}, Index{45}, 60'001 / width}) {
        Elements elements(rows * width, -2), maxima(width);
        for (Index j = 0; j < width; ++j) {
          elements[(rows - 1 + j * 7919) % rows * width + j] = maxima[j] = j == 2 ? not_a_number : -1.0 / (1 + j);
        }
        const auto f = [](const Value& x) { return max_of(x + x, 0) / 2; };
        const Value x = array(elements, {rows, width});
        check_elements(f(x), maxima), check_elements(compile(f)(x), maxima);
      }
    }
  });
  CHECK(max_of(zeros({3, 0}), 0).shape() == Shape{0});
}

TEST_CASE("long f32 sums lose no precision") {
  const auto total = compile([](const Value& x) { return sum(x); });
  const auto average = compile([](const Value& x) { return mean(x); });
  const Value all_ones = ones({20'000'000}, Dtype::f32), tenths = full({10'000'000}, 0.1, Dtype::f32);
  CHECK(sum(all_ones).item() == 20'000'000);
  CHECK(total(all_ones).item() == 20'000'000);
  check_elements(stack({mean(tenths), average(tenths)}), {0.1F, 0.1F}, 3e-7);
  check_elements(mean(reshape(tenths, {-1, 2}), 0), {0.1F, 0.1F}, 3e-7);
}
