// The functions on packs that implement the smooth activations. None of them can overflow.
#if defined(BACKFLOW_ACTIVATIONS_INL) == defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef BACKFLOW_ACTIVATIONS_INL
#undef BACKFLOW_ACTIVATIONS_INL
#else
#define BACKFLOW_ACTIVATIONS_INL
#endif

#include "math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace backflow::HWY_NAMESPACE {

template <class T>
Pack<T> compute_negative_abs(const Pack<T>& x) {
  return map_vectors(BACKFLOW_VECTOR_LAMBDA(hn::Or(a, hn::SignBit(Tag<T>())), auto a), x);
}

/// e^-|x|, with no branch, so that the compiler can share it between a formula and its Companion.
template <class T>
Pack<T> exp_of_negative_abs(const Pack<T>& x) {
  return exp_below_limit(compute_negative_abs(x));
}

/// ln(1 + e) for e in [0, 1], as 2 atanh s with s = e / (2 + e); the polynomial is (2 atanh s - 2s) / s³.
template <class T>
Pack<T> log1p_on_unit_interval(const Pack<T>& e) {
  const Pack<T> s = e / (2 + e);
  const Pack<T> z = s * s;
  const Pack<T> correction =
      is_f64<T>
          ? evaluate_polynomial(z, 0.6666666666666666, 0.40000000000014585, 0.2857142856710876, 0.22222222717427864,
                                0.18181789436132859, 0.15385570064958623, 0.13314144209654935, 0.12001072809590713,
                                0.08800738486144674, 0.16164045611943534)
          : evaluate_polynomial(z, 0.6666664033669923, 0.40007560644911205, 0.2823661980531048, 0.2685149802283715);
  return mul_add(s, mul_add(z, correction, -e), e);  // This uses 2s = e - se.
}

/// With q = exp(-2|x|) / 2 and d = 1 / (1/2 + q): |tanh x| = (1/2 - q) d, and the derivative is 2 q d².
template <class T>
struct TanhEvaluation {
  explicit TanhEvaluation(const Pack<T>& x) {
    constexpr double underflow_threshold = is_f64<T> ? -708.4 : -87.3;
    const Pack<T> negative = compute_negative_abs(x);
    const Exponential<T, -1> e(clamp_min(negative + negative, underflow_threshold));
    const Vector<T> one = hn::Set(Tag<T>(), T{1});
    const Vector<T> half = hn::Set(Tag<T>(), T{0.5});
    // Process one vector at a time, so that the other arithmetic overlaps the divisions.
    BACKFLOW_UNROLLED for (int i = 0; i < 8; ++i) {
      const Vector<T> scale = e.scale.v[i];
      const Vector<T> correction = e.correction.v[i];
      const Vector<T> q = hn::MulAdd(scale, correction, scale);
      const Vector<T> d = hn::Div(one, hn::Add(half, q));
      value.v[i] = hn::CopySignToAbs(hn::Mul(hn::NegMulAdd(scale, correction, hn::Sub(half, scale)), d), x.v[i]);
      derivative.v[i] = hn::Mul(hn::Mul(hn::Add(q, q), d), d);
    }
  }
  Pack<T> value = make_zero_pack<T>(), derivative = make_zero_pack<T>();
};
template <class T>
Pack<T> tanh(const Pack<T>& x) {
  return TanhEvaluation(x).value;
}
template <class T>
Pack<T> sech_squared(const Pack<T>& x) {
  return TanhEvaluation(x).derivative;
}

template <class T>
Pack<T> exp_of_negative_half_square(const Pack<T>& x) {
  return exp_below_limit(-0.5 * x * x);
}

/// Φ(-|x|) = e^(-x²/2) t P(2t - 1), where t = 1 / (1 + |x|/4), and P interpolates at Chebyshev points.
template <class T>
Pack<T> standard_normal_cdf(const Pack<T>& x) {
  const Pack<T> t = 1 / mul_add(abs(x), 0.25, 1);
  const Pack<T> u = mul_add(t, 2, -1);
  const Pack<T> p =
      is_f64<T> ? evaluate_polynomial(
                      u, 0.18882128260393788, 0.15197416049297274, 0.09678435018555112, 0.0466304644899434,
                      0.01509914372284383, 0.0018850472407764675, -0.0008699230936025637, -0.0004077046013979807,
                      3.3336090869307535e-05, 5.777363087424801e-05, -4.771044063780186e-07, -8.785682185583872e-06,
                      1.7915387047869368e-07, 1.4785950202586915e-06, -1.5693555854244134e-07, -2.5272891055186513e-07,
                      6.635897864914938e-08, 3.587518516939577e-08, -1.8871021986326752e-08, -1.8189548414198709e-09,
                      2.9446231454085126e-09, -5.494082731493365e-10)
                : evaluate_polynomial(u, 0.18882129313624557, 0.1519743012499531, 0.09678353711412328,
                                      0.046627654375373744, 0.015110129056162153, 0.0018960832053156944,
                                      -0.0009206617470058719, -0.0004010782035606581, 0.0001087325052878821);
  const Pack<T> tail = exp_of_negative_half_square(x) * t * p;
  return where(x < 0, tail, 1 - tail);
}

}  // namespace backflow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
