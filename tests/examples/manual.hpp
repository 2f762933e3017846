// What the programs in the manual may use without including it.
#pragma once

#include <backflow/backflow.hpp>
#include <cmath>
#include <iostream>
#include <mdspan>
#include <sstream>

namespace bf = backflow;

/// Ends the program unless `statement` prints the line `expected`.
void check_output(const auto& statement, const std::string& expected) {
  std::ostringstream output;
  std::streambuf* const original = std::cout.rdbuf(output.rdbuf());
  statement();
  std::cout.rdbuf(original);
  if (output.str() == expected + '\n') return;
  std::cerr << "the manual says " << expected << ", but the program prints " << output.str();
  std::exit(1);
}
