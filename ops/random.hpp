#pragma once

#include "../engine/parameter.hpp"

namespace backflow {

/// Random numbers that depend only on the seed and on the count of previous draws, so that a compiled function draws
/// new values in each call, exactly as it would eagerly. Copies share the count of draws.
class Random {
 public:
  explicit Random(std::uint64_t seed = 0) : seed_(seed), draws_(Parameter::make_buffer(0.0, "draws")) {}

  /// From 0 up to, but not including, 1.
  Value uniform(const Shape& shape = {}, Dtype dtype = Dtype::f64) const;
  /// With mean 0 and variance 1.
  Value normal(const Shape& shape = {}, Dtype dtype = Dtype::f64) const;
  /// The integers from 0 to count - 1, shuffled.
  Value permutation(Index count) const;

  /// Integers from `low` up to, but not including, `high`.
  Value integers(Index low, Index high, const Shape& shape = {}) const;
  /// For each row of logits, a class that is drawn with the probabilities softmax(logits).
  Value categorical(const Value& logits) const;

  /// The entire state besides the seed: read it to save a position in the sequence, assign to it to restore one.
  const Parameter& draws() const { return draws_; }

 private:
  std::uint64_t seed_;
  Parameter draws_;
};

/// Sets each element to 0 with probability p, and scales the others by 1 / (1 - p).
Value dropout(const Value& x, double p, const Random& rng);

}  // namespace backflow
