#include "random.hpp"

#include <bit>
#include <limits>
#include <numbers>

#include "../engine/primitive/basic_ops.hpp"
#include "../engine/primitive/primitive.hpp"
#include "../engine/support/throw_error.hpp"
#include "math.hpp"
#include "reductions.hpp"

namespace backflow {
namespace {

/// SplitMix64 (Steele, Lea and Flood 2014), seeded with a hash of `seed` and `draw_index`.
class Stream {
 public:
  Stream(std::uint64_t seed, double draw_index) : state_(seed) {
    state_ = generate_bits() ^ std::bit_cast<std::uint64_t>(draw_index);
    state_ = generate_bits();
  }

  template <class T>
  T draw_uniform() {
    constexpr int digits = std::numeric_limits<T>::digits;
    return static_cast<T>(static_cast<Index>(generate_bits() >> (64 - digits))) / static_cast<T>(Index{1} << digits);
  }

 private:
  std::uint64_t generate_bits() {
    std::uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
  }
  std::uint64_t state_;
};

/// The one input of a draw is its index in the sequence.
struct Draw : Primitive {
  Draw(const char* name, std::uint64_t seed) : Primitive(name, {.is_differentiable = false}), seed(seed) {}
  std::vector<Index> get_attributes() const override { return {static_cast<Index>(seed)}; }
  std::uint64_t seed;
};

struct Uniform final : Draw {
  explicit Uniform(std::uint64_t seed) : Draw("uniform", seed) {}
  void run_kernel(const View& y, Views x) const override {
    Stream stream(seed, x[0].at(0));
    dispatch_dtype(y.dtype, [&]<class T>(T) {
      for (T& u : std::span(y.elements<T>(), y.size)) u = stream.draw_uniform<T>();
    });
  }
};

/// Fisher and Yates's shuffle.
struct Permutation final : Draw {
  explicit Permutation(std::uint64_t seed) : Draw("permutation", seed) {}
  void run_kernel(const View& y, Views x) const override {
    Stream stream(seed, x[0].at(0));
    auto* order = y.elements<double>();
    for (Index i = 0; i < y.size; ++i) {
      order[i] = static_cast<double>(i);
      const auto other = static_cast<Index>(stream.draw_uniform<double>() * (order[i] + 1));
      std::swap(order[i], order[other]);
    }
  }
};

/// In each row of probabilities, it finds where their cumulative sum exceeds a uniform sample.
struct Categorical final : Primitive {
  constexpr Categorical()
      : Primitive("categorical", {.is_differentiable = false, .may_throw = true}, {.sensitive_inputs = all_inputs}) {}
  void run_kernel(const View& y, Views x) const override {
    const Index class_count = x[0].shape.back();
    for (Index row = 0; row < y.size; ++row) {
      double remaining = x[1].at(row);
      Index chosen = -1;
      for (Index k = 0; k < class_count && remaining >= 0; ++k) {
        if (const double p = x[0].at(row * class_count + k); p > 0) {
          chosen = k;
          remaining -= p;
        }
      }
      if (chosen < 0) throw_error("categorical", "row {} of the logits contains NaN, or only -inf", row);
      y.elements<double>()[row] = static_cast<double>(chosen);
    }
  }
};

Value make_draw(OperationPtr op, const Parameter& draws, const Shape& shape, Dtype dtype) {
  const Value draw_index = draws;
  Value y = make_node(std::move(op), std::array{draw_index}, shape, dtype);
  draws.assign(draw_index + 1);
  return y;
}

}  // namespace

Value Random::uniform(const Shape& shape, Dtype dtype) const {
  return make_draw(make_op<Uniform>(seed_), draws_, shape, dtype);
}
Value Random::permutation(Index count) const {
  return make_draw(make_op<Permutation>(seed_), draws_, {count}, Dtype::f64);
}

Value Random::integers(Index low, Index high, const Shape& shape) const {
  constexpr Index limit = Index{1} << 52;
  if (low >= high || low < -limit || high > limit) {
    throw_error("integers", "the range from low={} up to high={} must not be empty, and must lie within ±2^52", low,
                high);
  }
  return stop_gradient(low + floor(uniform(shape) * (high - low)));
}

Value Random::categorical(const Value& logits) const {
  if (logits.shape().empty() || logits.shape().back() == 0) {
    throw_error("categorical", "got logits of shape {}, with no classes", logits.shape());
  }
  const Shape rows(logits.shape().begin(), logits.shape().end() - 1);
  return detach(make_node(singleton<Categorical>, std::array{softmax(logits), uniform(rows)}, rows, Dtype::f64));
}

/// Box and Muller's transform.
Value Random::normal(const Shape& shape, Dtype dtype) const {
  const ScopedOverride disable_grad(context.grad_enabled, false);
  const Value radius = sqrt(-2 * log(1 - uniform(shape, dtype)));
  return radius * cos(2 * std::numbers::pi * uniform(shape, dtype));
}

Value dropout(const Value& x, double p, const Random& rng) {
  if (!(p >= 0 && p < 1)) throw_error("dropout", "the probability p={} must be at least 0 and below 1", p);
  return p == 0 ? +x : where(rng.uniform(x.shape(), x.dtype()) < p, 0, x * (1 / (1 - p)));
}

}  // namespace backflow
