#include "../helpers.hpp"

TEST_CASE("incompatible shapes are errors that report both") {
  check_error([] { zeros({3, 1}) - zeros({3}); }, {"subtract", "[3, 1]", "[3]"});
  check_error([] { mse(zeros({3, 1}), zeros({3})); }, {"mse", "[3, 1]", "[3]"});
  check_error([] { zeros({2}) + zeros({3}); }, {"add", "[2]", "[3]"});
  check_error([] { matmul(zeros({2, 3}), zeros({4, 5})); }, {"matmul", "[2, 3]", "[4, 5]"});
  check_error([] { reshape(zeros({2, 3}), {4}); }, {"[2, 3]", "[4]"});
  check_error([] { broadcast_to(zeros({2, 3}), {3}); }, {"[2, 3]", "[3]"});
  check_error([] { concat({zeros({2, 3}), zeros({2, 4})}); }, {"[2, 3]", "[2, 4]"});
  check_error([] { transpose(zeros({2, 3}), {0, 0}); }, {"once"});
  check_error([] { sum(zeros({2, 3}), 2); }, {"axis 2", "[2, 3]"});
  CHECK((zeros({3, 1}) - zeros({1, 4})).shape() == Shape{3, 4});
}

TEST_CASE("indices and labels out of range report the index and the size, also when compiled") {
  const Value x = array({1, 2, 3});
  check_error([&] { x[3]; }, {"index 3", "size 3"});
  check_error([&] { x[-4]; }, {"index -4", "size 3"});
  check_error([&] { slice(x, 1, 5); }, {"5", "size 3"});
  check_error([&] { take(x, {0.5}); }, {"0.5", "not an integer"});
  const auto take_compiled = compile([&](const Value& i) { return take(x, i); });
  check_elements(take_compiled(array({2, 0})), {3, 1});
  check_error([&] { take_compiled(array({2, 7})); }, {"index 7", "size 3"});
  const auto loss = compile([](const Value& labels) { return cross_entropy(zeros({2, 4}), labels); });
  check_error([&] { loss(array({0, 4})); }, {"label 4", "size 4"});
  check_error([&] { binary_cross_entropy(x, array({0, 1, -1})); }, {"label -1"});
}

TEST_CASE("an index that is taken twice gets both gradients") {
  const Value x = array({1, 2, 3});
  check_elements(grad(sum(take(x, {0, 2, 0})), {x})[0], {2, 0, 1});
}

TEST_CASE("an empty tensor has a sum, but no mean") {
  for (const bool compiled : {false, true}) {
    const Values results = compute_value_and_gradients([](const Values& x) { return sum(exp(x[0]) * x[1]); },
                                                       {zeros({0, 3}), 2}, compiled);
    CHECK(results[0].item() == 0);
    CHECK(results[1].shape() == Shape{0, 3});
    CHECK(results[2].item() == 0);
    check_elements(
        compute_value_and_gradients([](const Values& x) { return matmul(transpose(x[0]), x[0]) + sum(x[0], 0); },
                                    {zeros({0, 2})}, compiled)[0],
        {0, 0, 0, 0});
  }
  check_error([] { mean(zeros({0})); }, {"mean", "no elements"});
  check_error([] { max_of(zeros({0})); }, {"max_of", "no elements"});
}

TEST_CASE("matmul and its gradients match a naive implementation, on odd, narrow and blocked shapes") {
  const std::vector<std::array<Index, 3>> shapes{{1, 1, 1},      {1, 7, 1},   {5, 1, 9},    {1, 33, 70},
                                                 {70, 33, 1},    {7, 13, 10}, {13, 64, 17}, {1, 1, 40},
                                                 {300, 281, 67}, {2, 600, 3}, {9, 1, 1},    {50, 70, 530}};
  const auto multiply_naively = [](const Value& a, const Value& b) {
    const Index m = a.shape()[0], k = a.shape()[1], n = b.shape()[1];
    Elements c(m * n);
    for (Index i = 0; i < m * n; ++i) {
      for (Index j = 0; j < k; ++j) c[i] += get_element(a, i / n * k + j) * get_element(b, j * n + i % n);
    }
    return c;
  };
  for (const auto& shape : shapes) {
    const Index m = shape[0], k = shape[1], n = shape[2];
    INFO("shape ", m, " ", k, " ", n);
    const Random rng(m);
    const Value a = rng.normal({m, k}), b = rng.normal({k, n}), g = rng.normal({m, n});
    const std::array expected{multiply_naively(a, b), multiply_naively(g, transpose(b)),
                              multiply_naively(transpose(a), g)};
    on_each_instruction_set([&] {
      for (const Dtype dtype : {Dtype::f64, Dtype::f32}) {
        const double tolerance = dtype == Dtype::f64 ? 1e-13 : 1e-5;
        const auto weighted = [&](const Values& x) { return matmul(x[0], x[1]) * astype(g, dtype); };
        check_elements(matmul(astype(a, dtype), astype(b, dtype)), expected[0], tolerance, 20);
        for (const bool compiled : {false, true}) {
          const Values results = compute_value_and_gradients(weighted, {astype(a, dtype), astype(b, dtype)}, compiled);
          for (const int i : {1, 2}) check_elements(results[i], expected[i], tolerance, 20);
        }
      }
    });
  }
}

TEST_CASE("transpose moves each element to its permuted index") {
  on_each_instruction_set([] {
    for (const Dtype dtype : {Dtype::f64, Dtype::f32}) {
      const Value x = Random(1).uniform({3, 22, 37}, dtype), y = transpose(x, {0, 2, 1}), z = transpose(x);
      Index mismatch_count = 0;
      for (Index n = 0; n < x.size(); ++n) {
        const Index i = n / 814, j = n / 37 % 22, k = n % 37;
        mismatch_count += get_element(y, i * 814 + k * 22 + j) != get_element(x, n) ||
                          get_element(z, k * 66 + j * 3 + i) != get_element(x, n);
      }
      CHECK(mismatch_count == 0);
    }
  });
}

TEST_CASE("broadcasting is NumPy's, except for two common mistakes") {
  const Value scaled = reshape(arange(15), {5, 3, 1}) * eye(3);
  CHECK(scaled.shape() == Shape{5, 3, 3});
  check_elements(scaled[1], {3, 0, 0, 0, 4, 0, 0, 0, 5});
  CHECK((ones({8, 1, 4, 4}) + ones({3, 1, 1})).shape() == Shape{8, 3, 4, 4});
  check_error([] { ones({2, 3, 1}) + ones({4}); }, {"both be broadcast"});
  check_error([] { ones({3, 3, 1}) + ones({3, 3}); }, {"both be broadcast"});
  check_error([] { ones({3, 3}) + ones({3, 3, 1}); }, {"both be broadcast"});
}
