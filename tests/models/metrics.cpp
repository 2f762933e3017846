#include "../helpers.hpp"

TEST_CASE("r_squared of several outputs is the mean of each output's R², whatever their scales") {
  const Value column = array({1, 2, 3});
  for (const Dtype dtype : {Dtype::f64, Dtype::f32}) {
    for (const double scale : {1.0, 1024.0, 0x1p-100, 0x1p100}) {
      const Value target = astype(stack({scale * column, column}, 1), dtype);
      const auto score = [&](const Value& second) {
        return r_squared(astype(stack({scale * column, second}, 1), dtype), target);
      };
      CHECK(is_close(score(array({2, 2, 2})), (1 + 0) / 2.0));
      CHECK(is_close(score(array({1, 2, 4})), (1 + 0.5) / 2));
      CHECK(is_close(score(array({3, 2, 1})), (1 - 3) / 2.0));
    }
  }
  CHECK(is_close(r_squared(array({1, 2, 4}, {3, 1}), column), 0.5));
  CHECK(is_close(r_squared(1e200 * array({1, 2, 4}), 1e200 * column), 0.5));
  CHECK(is_close(r_squared(3, column), -1.5));
}

TEST_CASE("r_squared rejects a constant output and unequal shapes") {
  const Value target = stack({array({1, 2, 3}), full({3}, 0.1)}, 1);
  check_error([&] { r_squared(target, target); }, {"constant in output 1"});
  check_error([&] { r_squared(ones({3, 1}), target); }, {"[3, 1]", "[3, 2]"});
}
