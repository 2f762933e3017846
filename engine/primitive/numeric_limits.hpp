// Generic code, such as Eigen, queries std::numeric_limits for the properties of a type. Without this specialization,
// a Value would be treated as unsigned, and abs(x) would be reduced to x.
#pragma once

#include <limits>

#include "../node.hpp"

template <>
class std::numeric_limits<backflow::Value> : public std::numeric_limits<double> {
  using Double = std::numeric_limits<double>;

 public:
  static backflow::Value min() { return Double::min(); }
  static backflow::Value max() { return Double::max(); }
  static backflow::Value lowest() { return Double::lowest(); }
  static backflow::Value epsilon() { return Double::epsilon(); }
  static backflow::Value round_error() { return Double::round_error(); }
  static backflow::Value infinity() { return Double::infinity(); }
  static backflow::Value quiet_NaN() { return Double::quiet_NaN(); }
  static backflow::Value signaling_NaN() { return Double::signaling_NaN(); }
  static backflow::Value denorm_min() { return Double::denorm_min(); }
};
