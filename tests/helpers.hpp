#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <backflow/backflow.hpp>
#include <cmath>
#include <functional>

using namespace backflow;
using Values = std::vector<Value>;
using Elements = std::vector<double>;
using Function = std::function<Value(const Values&)>;

constexpr double inf = INFINITY, not_a_number = NAN;

/// Within `tolerance` of the expected value's magnitude plus `floor`; NaN matches only NaN.
bool is_close(double actual, double expected, double tolerance = 1e-14, double floor = 0);
void check_elements(const Value& actual, const Elements& expected, double tolerance = 1e-14, double floor = 0);
bool have_same_bits(const Value& a, const Value& b);
/// Element i, in row-major order.
double get_element(const Value& x, Index i);

/// The message of the Error that `f` throws must contain each of `substrings`.
void check_error(const std::function<void()>& f, const std::vector<std::string>& substrings);

void on_each_instruction_set(const std::function<void()>& f);
void run_on_small_stack(const std::function<void()>& f);

/// f(xs), followed by the gradients of its sum; with `second_order`, those of the sum of the first gradient as well.
Values compute_value_and_gradients(const Function& f, const Values& xs, bool compiled, bool second_order = false);

/// A file in a new directory; the destructor removes both.
struct TemporaryFile {
  explicit TemporaryFile(const std::string& name, const std::string& text = "");
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile();
  std::string read() const;
  void write(const std::string& text) const;
  std::string directory, path;
};

const Table& get_housing_table();
