// Elementary functions on packs, within a few ulp of <cmath>. Lanes outside a method's range fall back to <cmath>.
// The polynomials interpolate the named function at Chebyshev points.
#if defined(BACKFLOW_MATH_INL) == defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef BACKFLOW_MATH_INL
#undef BACKFLOW_MATH_INL
#else
#define BACKFLOW_MATH_INL
#endif

#include <hwy/contrib/math/math-inl.h>

#include <limits>
#include <numbers>

#include "elementwise-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace backflow::HWY_NAMESPACE {

template <class T>
constexpr bool is_f64 = std::is_same_v<T, double>;
template <class T>
constexpr int fraction_bits = std::numeric_limits<T>::digits - 1;
/// Adding this rounds to an integer, and leaves that integer in the lowest bits.
template <class T>
constexpr T rounding_bias = is_f64<T> ? 0x1.8p52 : 0x1.8p23;

template <int bits, class T>
Pack<T> shift_left(const Pack<T>& x) {
  using Bits = hn::RebindToUnsigned<Tag<T>>;
  return map_vectors(BACKFLOW_VECTOR_LAMBDA(hn::BitCast(Tag<T>(), hn::ShiftLeft<bits>(hn::BitCast(Bits(), a))), auto a),
                     x);
}

/// c + x (c1 + x (c2 + ...))
template <class T, class... Rest>
Pack<T> evaluate_polynomial(const Pack<T>& x, double c, Rest... coefficients) {
  if constexpr (sizeof...(coefficients) == 0) {
    return broadcast_scalar(static_cast<T>(c));
  } else {
    return mul_add(evaluate_polynomial(x, coefficients...), x, c);
  }
}

template <class T, class Fallback>
HWY_NOINLINE void recompute_invalid_lanes(T* y, const T* is_valid, const T* a, const T* b, Fallback fallback) {
  for (Index i = 0; i < block_size<T>; ++i) {
    if (is_valid[i] == 0) y[i] = static_cast<T>(fallback(double{a[i]}, double{b[i]}));
  }
}

/// y, but `fallback(a, b)` in the lanes where `is_valid` is false.
template <class T, class Fallback>
Pack<T> apply_libm_fallback(const Pack<T>& y, const Mask<T>& is_valid, const Pack<T>& a, const Pack<T>& b,
                            Fallback fallback) {
  if (HWY_LIKELY(all(is_valid))) return y;
  auto& spilled = spilled_blocks<T>;
  store(y, spilled[0].data());
  store(where(is_valid, 1, 0), spilled[1].data());
  store(a, spilled[2].data());
  store(b, spilled[3].data());
  recompute_invalid_lanes(spilled[0].data(), spilled[1].data(), spilled[2].data(), spilled[3].data(), fallback);
  return load(spilled[0].data());
}
#define BACKFLOW_LIBM_FALLBACK(y, is_valid, function, x) \
  apply_libm_fallback(y, is_valid, x, x, [](double a, double) { return std::function(a); })

/// 2^exponent_offset e^x = scale (1 + correction), where scale = 2^(k + exponent_offset) and correction = e^r - 1
/// for x = k ln 2 + r. Valid while `scale` is a normal number.
template <class T, int exponent_offset = 0>
struct Exponential {
  explicit Exponential(const Pack<T>& x) {
    constexpr T shift = rounding_bias<T> + std::numeric_limits<T>::max_exponent - 1 + exponent_offset;
    const Pack<T> biased = mul_add(x, std::numbers::log2e, shift);
    const Pack<T> k = biased - shift;
    if constexpr (is_f64<T>) {  // ln 2 is split into two terms; the polynomial is (e^r - 1 - r) / r².
      const Pack<T> r = mul_add(k, -0x1.a39ef35793c76p-33, mul_add(k, -0x1.62e42feep-1, x));
      correction = mul_add(
          r * r,
          evaluate_polynomial(r, 0.5000000000000001, 0.16666666666666669, 0.04166666666662404, 0.008333333333330055,
                              0.0013888888917258759, 0.00019841269863088255, 2.4801521225986432e-05,
                              2.7557268406190795e-06, 2.7620121717381933e-07, 2.5100411082014903e-08),
          r);
    } else {
      const Pack<T> r = mul_add(k, -0x1.7f7d1cp-20, mul_add(k, -0x1.62e4p-1, x));
      correction = mul_add(r * r,
                           evaluate_polynomial(r, 0.5, 0.166665768946066, 0.0416665544984137, 0.008363194882419041,
                                               0.0013926203361634337),
                           r);
    }
    scale = shift_left<fraction_bits<T>>(biased);
  }
  Pack<T> compute_exp() const { return mul_add(scale, correction, scale); }
  Pack<T> compute_expm1() const { return mul_add(scale, correction, scale - 1); }

  Pack<T> scale = make_zero_pack<T>(), correction = make_zero_pack<T>();
};

template <class T>
constexpr double exp_limit = is_f64<T> ? 660 : 66;

/// e^x for any x below exp_limit, down through the denormals to 0.
template <class T>
Pack<T> exp_below_limit(const Pack<T>& x) {
  const Pack<T> y = Exponential<T, 8 * sizeof(T)>(x).compute_exp() * (is_f64<T> ? 0x1p-64 : 0x1p-32);
  return zero_if(x < (is_f64<T> ? -746 : -104), y);
}

/// max(x, bound). It propagates NaN in x, since x86's instruction returns its second operand in that case.
template <class T>
Pack<T> clamp_min(const Pack<T>& x, double bound) {
  return HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4
             ? map_vectors(BACKFLOW_VECTOR_LAMBDA(hn::Max(b, a), auto a, auto b), x, bound)
             : where(x < bound, bound, x);
}

/// Both branches give bit-identical results, so a lane does not depend on the other lanes.
template <class T>
Pack<T> exp(const Pack<T>& x) {
  if (HWY_LIKELY(all(abs(x) < exp_limit<T>))) return Exponential(x).compute_exp();
  return BACKFLOW_LIBM_FALLBACK(exp_below_limit(x), x < exp_limit<T>, exp, x);
}

template <class T>
Pack<T> expm1(const Pack<T>& x) {
  return BACKFLOW_LIBM_FALLBACK(copysign(Exponential(clamp_min(x, -60)).compute_expm1(), x), x < exp_limit<T>, expm1,
                                x);
}

template <class T>
Mask<T> is_normal_and_positive(const Pack<T>& x) {
  return std::numeric_limits<T>::min() <= x && x <= std::numeric_limits<T>::max();
}

template <class T>
Pack<T> log_of_normal(const Pack<T>& x) {
  return map_vectors(BACKFLOW_VECTOR_LAMBDA(hn::Log(Tag<T>(), a), auto a), x);
}

template <class T>
Pack<T> log(const Pack<T>& x) {
  return BACKFLOW_LIBM_FALLBACK(log_of_normal(x), is_normal_and_positive(x), log, x);
}

/// 1 + x is rounded to u, and (x - (u - 1)) / u compensates for the rounding error.
template <class T>
Pack<T> log1p(const Pack<T>& x) {
  const Pack<T> u = 1 + x;
  return BACKFLOW_LIBM_FALLBACK(copysign(log_of_normal(u) + (x - (u - 1)) / u, x), is_normal_and_positive(u), log1p, x);
}

template <class T>
Pack<T> sqrt(const Pack<T>& x) {
  return map_vectors(BACKFLOW_VECTOR_LAMBDA(hn::Sqrt(a), auto a), x);
}

/// Small integer y uses multiplication, which is exact where possible; other y use e^(y log x), where it is accurate.
template <class T>
Pack<T> pow(const Pack<T>& x, const Pack<T>& y) {
  const Mask<T> is_small_integer = abs(y) < 16 && (y + rounding_bias<T>)-rounding_bias<T> == y;
  Pack<T> power = broadcast_scalar<T>(1), factor = x, bits = abs(y);
  for (int bit = 0; bit < 4; ++bit) {
    const Pack<T> half = (mul_add(bits, 0.5, -0.25) + rounding_bias<T>)-rounding_bias<T>;
    power = where(half + half == bits, power, power * factor);
    factor = factor * factor;
    bits = half;
  }
  const Mask<T> uses_multiplication = is_small_integer && (is_normal_and_positive(abs(power)) || x == 0);
  if (!all(0 <= y)) power = where(y < 0, 1 / power, power);
  if (all(uses_multiplication)) return power;
  const Pack<T> exponent = y * log_of_normal(x);
  return apply_libm_fallback(where(uses_multiplication, power, Exponential(exponent).compute_exp()),
                             uses_multiplication || (is_normal_and_positive(x) && abs(exponent) < 16), x, y,
                             [](double a, double b) { return std::pow(a, b); });
}

/// sin and cos of x = k π/2 + r, from those of r. Subtracting k π/2 exactly needs a fused multiply-add.
template <class T>
struct SinCosEvaluation {
  static constexpr double max_argument = is_f64<T> ? 1e9 : 1e4;
  explicit SinCosEvaluation(const Pack<T>& x) : is_valid(abs(x) < (HWY_NATIVE_FMA ? max_argument : 0.78)) {
    const Pack<T> biased = mul_add(x, 2 / std::numbers::pi, rounding_bias<T>);
    const Pack<T> k = biased - rounding_bias<T>;
    Pack<T> s = make_zero_pack<T>(), c = make_zero_pack<T>();
    if constexpr (is_f64<T>) {  // π/2 is split into three terms; the polynomials are (sin r - r) / r³ and cos r.
      const Pack<T> r =
          mul_add(k, 0x1.f1976b7ed8fbcp-110, mul_add(k, -0x1.1a62633145c07p-54, mul_add(k, -0x1.921fb54442d18p0, x)));
      const Pack<T> z = r * r;
      s = mul_add(r * z,
                  evaluate_polynomial(z, -0.16666666666666666, 0.008333333333330946, -0.000198412698367542,
                                      2.7557316100283695e-06, -2.5051131372218632e-08, 1.5918095236696272e-10),
                  r);
      c = evaluate_polynomial(z, 1, -0.5, 0.041666666666666664, -0.0013888888888887395, 2.480158729876295e-05,
                              -2.755731727031051e-07, 2.087614597263508e-09, -1.1382611119025631e-11);
    } else {
      const Pack<T> r = mul_add(k, 0x1.ee59dap-50, mul_add(k, 0x1.777a5cp-25, mul_add(k, -0x1.921fb6p0, x)));
      const Pack<T> z = r * r;
      s = mul_add(r * z, evaluate_polynomial(z, -0.166666646608586, 0.00833274798772674, -0.00019587829766434114), r);
      c = evaluate_polynomial(z, 1, -0.5, 0.0416666646580437, -0.0013888302752417692, 2.454788084226998e-05);
    }
    constexpr int sign_bit_index = 8 * sizeof(T) - 1;
    // Bit 1 of `quadrant` is the sign.
    const auto apply_quadrant_sign = [](const Pack<T>& v, const Pack<T>& quadrant) HWY_ATTR {
      return map_vectors(BACKFLOW_VECTOR_LAMBDA(hn::Xor(a, hn::And(b, hn::SignBit(Tag<T>()))), auto a, auto b), v,
                         shift_left<sign_bit_index - 1>(quadrant));
    };
    const Mask<T> is_odd_quadrant = copysign(1, shift_left<sign_bit_index>(biased)) < 0;
    sine = where(x == 0, x, apply_quadrant_sign(where(is_odd_quadrant, c, s), biased));
    cosine = apply_quadrant_sign(where(is_odd_quadrant, s, c), biased + 1);
  }

  Mask<T> is_valid;
  Pack<T> sine = make_zero_pack<T>(), cosine = make_zero_pack<T>();
};

template <class T>
Pack<T> sin(const Pack<T>& x) {
  const SinCosEvaluation angle(x);
  return BACKFLOW_LIBM_FALLBACK(angle.sine, angle.is_valid, sin, x);
}

template <class T>
Pack<T> cos(const Pack<T>& x) {
  const SinCosEvaluation angle(x);
  return BACKFLOW_LIBM_FALLBACK(angle.cosine, angle.is_valid, cos, x);
}

template <class T>
Pack<T> tan(const Pack<T>& x) {
  const SinCosEvaluation angle(x);
  return BACKFLOW_LIBM_FALLBACK(angle.sine / angle.cosine, angle.is_valid, tan, x);
}

template <class T>
Pack<T> atan(const Pack<T>& x) {
  return BACKFLOW_LIBM_FALLBACK(copysign(map_vectors(BACKFLOW_VECTOR_LAMBDA(hn::Atan(Tag<T>(), a), auto a), x), x),
                                x == x, atan, x);
}

}  // namespace backflow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
