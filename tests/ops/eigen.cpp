// Eigen's algorithms with Value as the scalar type.
#include <Eigen/LU>

#include "../helpers.hpp"

TEST_CASE("Eigen treats a Value as a signed real number") {
  const Value b = 1, c = -1;
  Eigen::Matrix<Value, Eigen::Dynamic, Eigen::Dynamic> rotation(2, 2);
  rotation << Value(0), b, c, Value(0);
  const Value determinant = rotation.determinant(), total = rotation.cwiseAbs().sum();
  check_elements(stack({determinant, total}), {1, 2});
  check_elements(stack(grad(determinant, {b, c})), {1, -1});  // The determinant is -bc.
  check_elements(stack(grad(total, {b, c})), {1, -1});
  CHECK(std::numeric_limits<Value>::epsilon().item() == 0x1p-52);
}
