// Ops for networks and matrices, against PyTorch's values and gradients (see fixtures/networks.py).
#include <mdspan>

#include "../helpers.hpp"

namespace {

Value make_positive_definite(const Value& a) { return matmul(a, transpose(a)) + eye(a.shape()[0], a.dtype()); }

struct ReferenceCase {
  ReferenceCase(const std::string& name) : name(name) {
    for (int i = 0; get_fixtures().contains(std::format("{}/input{}", name, i)); ++i) {
      inputs.push_back(get_tensor(std::format("input{}", i)));
    }
  }
  static const std::map<std::string, Value>& get_fixtures() {
    static const auto all = read_tensors(FIXTURES "/../../ops/fixtures/networks.safetensors");
    return all;
  }
  Value get_tensor(const std::string& key) const { return get_fixtures().at(name + '/' + key); }

  void check_results(const Values& results, Dtype dtype) const {
    const double tolerance = dtype == Dtype::f64 ? 1e-12 : 2e-5;
    CHECK(results[0].shape() == get_tensor("value").shape());
    check_elements(results[0], (get_tensor("value") * get_tensor("weights")).to_vector(), tolerance, 1);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      check_elements(results[i + 1], get_tensor(std::format("gradient{}", i)).to_vector(), tolerance, 1);
    }
  }

  std::string name;
  Values inputs;
};

#define CASE(name, expression) {name, [](const Values& x) { return expression; }}
const std::map<std::string, Function> cases{
    CASE("matmul", matmul(x[0], x[1])),
    CASE("matmul_shared", matmul(x[0], x[1])),
    CASE("matmul_vector", matmul(x[0], x[1])),
    CASE("conv2d", conv2d(x[0], x[1], {.padding = 1})),
    CASE("conv2d_strided", conv2d(x[0], x[1], {.stride = 2})),
    CASE("max_pool", max_pool(x[0], 2)),
    CASE("max_pool_3", max_pool(x[0], 3)),
    CASE("average_pool", average_pool(x[0], 2)),
    CASE("layer_norm", layer_norm(x[0])),
    CASE("gelu", gelu(3 * x[0])),
    CASE("attention", attention(x[0], x[1], x[2])),
    CASE("causal", attention(x[0], x[1], x[2], {.causal = true})),
    CASE("cumsum", cumsum(x[0], 1)),
    CASE("over_axes", max_of(x[0], {0, 2}) + variance(x[0], {0, 2}) + logsumexp(x[0], {2, 0})),
    CASE("cholesky", cholesky(make_positive_definite(x[0]))),
    CASE("solve_lower", solve_lower(x[0] + 4 * eye(4, x[0].dtype()), x[1])),
    CASE("solve", solve(x[0] + 2 * take(eye(4, x[0].dtype()), {3, 2, 1, 0}), x[1])),
    CASE("log_det", log_det(make_positive_definite(x[0])) * diagonal(x[0])),
};

}  // namespace

TEST_CASE("ops for networks and matrices match PyTorch, and finite differences to second order") {
  for (const auto& [name, op] : cases) {
    INFO(name);
    const ReferenceCase reference(name);
    CHECK_NOTHROW(check_gradients([&](const Values& x) { return sin(op(x) / 4); }, reference.inputs));
    on_each_instruction_set([&] {
      for (const Dtype dtype : {Dtype::f64, Dtype::f32}) {
        Values cast_inputs;
        for (const Value& x : reference.inputs) cast_inputs.push_back(astype(x, dtype));
        const Function weighted = [&](const Values& x) {
          return op(x) * astype(reference.get_tensor("weights"), dtype);
        };
        const Values eager = compute_value_and_gradients(weighted, cast_inputs, false, true),
                     compiled = compute_value_and_gradients(weighted, cast_inputs, true, true);
        reference.check_results(eager, dtype);
        reference.check_results(compiled, dtype);
        check_elements(compiled.back(), eager.back().to_vector(), dtype == Dtype::f64 ? 1e-11 : 1e-3, 1);
      }
    });
  }
}

TEST_CASE("Lstm and BatchNorm match PyTorch") {
  const auto check_layer = [](const std::string& name, const std::vector<Parameter>& layer_parameters, auto forward) {
    const ReferenceCase reference(name);
    std::vector<Parameter> all{Parameter(reference.inputs[0])};
    for (std::size_t i = 1; i < reference.inputs.size(); ++i)
      all.emplace_back(layer_parameters[i - 1]).assign(reference.inputs[i]);
    const auto results = [&] {
      Values outputs{forward(all[0]) * reference.get_tensor("weights")};
      outputs.append_range(grad(sum(outputs[0]), all));
      return outputs;
    };
    reference.check_results(results(), Dtype::f64);
    reference.check_results(compile(results)(), Dtype::f64);
  };
  const Lstm lstm(2, 3, Random());
  check_layer("lstm", lstm.parameters(), lstm);
  const BatchNorm norm(2);
  check_layer("batch_norm", norm.parameters(), [&](const Value& x) { return norm(x, Random()); });
}

TEST_CASE("large images and sequences give the same results tiled and untiled") {
  const Random rng(2);
  const Function image = [](const Values& x) { return square(max_pool(relu(conv2d(x[0], x[1], {.padding = 1})), 2)); };
  const Function sequence = [](const Values& x) {
    const Value h = gelu(matmul(layer_norm(x[0]), x[1]) + x[1][0]);
    return attention(h, x[0], h, {.causal = true});
  };
  for (const auto& [f, xs] : {std::pair{image, Values{rng.normal({9, 3, 30, 34}), rng.normal({5, 3, 3, 3})}},
                              {sequence, Values{rng.normal({7, 70, 33}), rng.normal({33, 33}) / 6}}}) {
    const Values eager = compute_value_and_gradients(f, xs, false), compiled = compute_value_and_gradients(f, xs, true);
    for (std::size_t i = 0; i < eager.size(); ++i) check_elements(compiled[i], eager[i].to_vector(), 1e-10, 1);
  }
}

TEST_CASE("edge cases of convolution, pooling and attention") {
  check_error([] { conv2d(ones({1, 2, 4, 4}), ones({3, 1, 3, 3})); }, {"[1, 2, 4, 4]", "[3, 1, 3, 3]"});
  check_error([] { conv2d(ones({1, 1, 2, 4}), ones({3, 1, 3, 3})); }, {"does not fit", "[1, 1, 2, 4]"});
  check_error([] { max_pool(ones({1, 1, 2, 4}), 3); }, {"does not fit", "[3, 3]"});
  check_error([] { matmul(ones({2, 3, 4}), ones({5, 4, 3})); }, {"[2, 3, 4]", "[5, 4, 3]"});
  check_error([] { attention(ones({3, 4}), ones({3, 5}), ones({3, 5})); }, {"[3, 4]", "[3, 5]"});
  CHECK(std::isnan(max_pool(array({1, not_a_number, 3, 2}, {2, 2}), 2).item()));
  check_elements(gelu(array({-inf, inf, not_a_number, -10})), {0, inf, not_a_number, -7.619853024160526e-23}, 1e-13);
  for (const bool compiled : {false, true}) {
    check_elements(compute_value_and_gradients([](const Values& x) { return max_pool(x[0], 2); },
                                               {array({0, 1, 1, 1}, {2, 2})}, compiled)[1],
                   {0, 1, 0, 0});
    const Values empty = compute_value_and_gradients([](const Values& x) { return max_pool(conv2d(x[0], x[1]), 2); },
                                                     {ones({0, 1, 5, 5}), ones({2, 1, 2, 2})}, compiled);
    CHECK(empty[0].shape() == Shape{0, 2, 2, 2});
    check_elements(empty[2], Elements(8, 0));
    const Function masked = [](const Values& x) {
      return attention(x[0], x[0], x[0], {.mask = array({0, 0, 1, 0}, {2, 2})});
    };
    const Values masked_results = compute_value_and_gradients(masked, {array({1, 2, 3, 4}, {2, 2})}, compiled);
    check_elements(masked_results[0], {0, 0, 1, 2});
    check_elements(masked_results[1], {1, 1, 0, 0});
  }
}

TEST_CASE("large factorizations reconstruct their inputs, and invalid matrices are errors") {
  for (const Index n : {1, 9, 17, 70}) {
    const Value a = Random(n).normal({n, n}), s = make_positive_definite(a), l = cholesky(s);
    check_elements(matmul(l, transpose(l)), s.to_vector(), 1e-13, double(n));
    CHECK(is_close(log_det(s).item(), 2 * sum(log(diagonal(l))).item(), 1e-12));
    for (const Shape& shape : {Shape{n}, Shape{n, 11}}) {
      const Value b = Random(1).normal(shape);
      check_elements(matmul(l, solve_lower(l, b)), b.to_vector(), 1e-11, 1);
      check_elements(matmul(a, solve(a, b)), b.to_vector(), 1e-10, 1);
    }
    check_elements(grad(2 * sum(log(diagonal(l))), {s})[0], solve(s, eye(n)).to_vector(), 1e-11, 1);
  }
  const Value singular = reshape(arange(9) + 1, {3, 3});
  check_error([&] { solve(singular, ones({3})); }, {"singular"});
  check_error([&] { compile([](const Value& a) { return log_det(a); })(singular); }, {"singular"});
  check_error([&] { cholesky(singular); }, {"not symmetric"});
  check_error([] { cholesky(array({1, 2, 2, 1}, {2, 2})); }, {"not positive definite"});
  check_error([] { solve(eye(2), ones({3})); }, {"[2, 2]", "[3]"});
}

TEST_CASE("a custom tensor op may loop and branch, eagerly and compiled") {
  const auto cube_root = custom_tensor_op(
      "cube_root",
      [](const Values& x) {
        Value y = x[0];
        while (max_of(abs(y * y * y / x[0] - 1)) > 1e-15) y = (2 * y + x[0] / square(y)) / 3;
        return y;
      },
      [](const Values&, const Value& y, const Value& g, int) { return g / (3 * square(y)); });
  for (const bool compiled : {false, true}) {
    const Values all =
        compute_value_and_gradients([&](const Values& x) { return cube_root(x[0]); }, {array({8, 27})}, compiled, true);
    check_elements(concat(all), {2, 3, 1.0 / 12, 1.0 / 27, -1.0 / 144, -2.0 / 2187}, 1e-13);
  }
  const auto wrong_shape = custom_tensor_op("total", [](const Values& x) { return sum(x[0]); }, {});
  check_error([&] { wrong_shape(ones({3})); }, {"total", "[]", "[3]"});
}

TEST_CASE("creating, indexing and formatting values") {
  check_elements(concat({arange(3), linspace(0.1, 0.7, 3), eye(2)[1], one_hot(array({2}), 3)[0]}),
                 {0, 1, 2, 0.1, 0.4, 0.7, 0, 1, 0, 0, 1});
  const Value m = array(std::vector{1, 2, 3, 4, 5, 6}, {2, 3});
  CHECK((m[1, -1].item() == 6 && m[-2, 1].item() == 2));
  check_elements(slice(m, -2, -1, 1), {2, 5});
  check_elements(transpose(m, 0, -1), {1, 4, 2, 5, 3, 6});
  check_elements(((m > 1) & (m < 4)) | (astype(m, Dtype::f32) == 6), {0, 1, 1, 0, 0, 1});
  CHECK(std::format("{:.2f} {}", m[0] / 3, Parameter(0.5)) == "[0.33, 0.67, 1.00] 0.5");
  const std::array<float, 6> column_major{1, 4, 2, 5, 3, 6};
  CHECK(have_same_bits(
      array(std::mdspan<const float, std::dextents<int, 2>, std::layout_left>(column_major.data(), 2, 3)),
      astype(m, Dtype::f32)));
  check_error([] { array(std::vector{(Index{1} << 53) + 1}); }, {"too large"});
  check_error([&] { m.elements<float>(); }, {"f64"});

  const Random rng(1);
  check_elements(mean(one_hot(rng.integers(-1, 2, {30'000}) + 1, 3), 0), Elements(3, 1.0 / 3), 0.03);
  const Value logits = broadcast_to(log(array({1, 0, 3})), {30'000, 3});
  check_elements(mean(one_hot(rng.categorical(logits), 3), 0), {0.25, 0, 0.75}, 0.03);
}
