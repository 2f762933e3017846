// Pack<T>: SIMD vectors with arithmetic operators, so that one formula serves double, Pack and Value.
// It holds a block of eight vectors, whose chains of dependent instructions the processor can then overlap.
#if defined(BACKFLOW_PACK_INL) == defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef BACKFLOW_PACK_INL
#undef BACKFLOW_PACK_INL
#else
#define BACKFLOW_PACK_INL
#endif

#include <hwy/highway.h>

#include <array>
#include <cmath>

#include "../tensor/shape.hpp"
#include "targets.hpp"

#define BACKFLOW_UNROLLED _Pragma("GCC unroll 8")

HWY_BEFORE_NAMESPACE();
namespace backflow::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
constexpr Index lane_count = hn::MaxLanes(Tag<T>());

template <class T>
constexpr Index block_size = 8 * lane_count<T>;

template <class T>
struct Pack {
  mutable Vector<T> v[8];  // GCC keeps a const struct in memory, unless it has a mutable member.
};
template <class T>
struct Mask {
  mutable hn::Mask<Tag<T>> v[8];
};

/// The element type of the first Pack or Mask among the arguments, if there is one.
template <class... Arguments>
struct ElementOf {};
template <class First, class... Rest>
struct ElementOf<First, Rest...> : ElementOf<Rest...> {};
template <class T, class... Rest>
struct ElementOf<Pack<T>, Rest...> : std::type_identity<T> {};
template <class T, class... Rest>
struct ElementOf<Mask<T>, Rest...> : std::type_identity<T> {};
template <class... Arguments>
using Element = ElementOf<Arguments...>::type;

template <class T, class A>
auto get_vector(const A& a, int i) {
  if constexpr (std::is_arithmetic_v<A>) {
    return hn::Set(Tag<T>(), static_cast<T>(a));
  } else {
    return a.v[i];
  }
}

/// Applies f to each vector of the arguments; a scalar argument is broadcast.
template <template <class> class Result = Pack, class F, class... A, class T = Element<A...>>
Result<T> map_vectors(F f, const A&... a) {
  const auto compute_vector = [&](int i) HWY_ATTR { return f(get_vector<T>(a, i)...); };
  return {{compute_vector(0), compute_vector(1), compute_vector(2), compute_vector(3), compute_vector(4),
           compute_vector(5), compute_vector(6), compute_vector(7)}};
}

#define BACKFLOW_VECTOR_LAMBDA(expression, ...) [](__VA_ARGS__) HWY_ATTR { return expression; }
#define BACKFLOW_BINARY(name, Result, expression)                                             \
  template <class A, class B, class = Element<A, B>>                                          \
  auto name(const A& lhs, const B& rhs) {                                                     \
    return map_vectors<Result>(BACKFLOW_VECTOR_LAMBDA(expression, auto a, auto b), lhs, rhs); \
  }
BACKFLOW_BINARY(operator+, Pack, hn::Add(a, b))
BACKFLOW_BINARY(operator-, Pack, hn::Sub(a, b))
BACKFLOW_BINARY(operator*, Pack, hn::Mul(a, b))
BACKFLOW_BINARY(operator/, Pack, hn::Div(a, b))
BACKFLOW_BINARY(operator<, Mask, hn::Lt(a, b))
BACKFLOW_BINARY(operator<=, Mask, hn::Le(a, b))
BACKFLOW_BINARY(operator==, Mask, hn::Eq(a, b))
BACKFLOW_BINARY(operator&&, Mask, hn::And(a, b))
BACKFLOW_BINARY(operator||, Mask, hn::Or(a, b))
BACKFLOW_BINARY(copysign, Pack, hn::CopySign(a, b))
BACKFLOW_BINARY(zero_if, Pack, hn::IfThenZeroElse(a, b))
#undef BACKFLOW_BINARY

template <class T>
Pack<T> operator-(const Pack<T>& x) {
  return map_vectors(BACKFLOW_VECTOR_LAMBDA(hn::Neg(a), auto a), x);
}
template <class T>
Pack<T> abs(const Pack<T>& x) {
  return map_vectors(BACKFLOW_VECTOR_LAMBDA(hn::Abs(a), auto a), x);
}
template <class... A, class = Element<A...>>
auto mul_add(const A&... operands) {
  return map_vectors(BACKFLOW_VECTOR_LAMBDA(hn::MulAdd(a, b, c), auto a, auto b, auto c), operands...);
}
template <class... A, class = Element<A...>>
auto mul_sub(const A&... operands) {
  return map_vectors(BACKFLOW_VECTOR_LAMBDA(hn::MulSub(a, b, c), auto a, auto b, auto c), operands...);
}
template <class... A, class = Element<A...>>
auto neg_mul_add(const A&... operands) {
  return map_vectors(BACKFLOW_VECTOR_LAMBDA(hn::NegMulAdd(a, b, c), auto a, auto b, auto c), operands...);
}
template <class T, class A, class B>
Pack<T> where(const Mask<T>& mask, const A& if_true, const B& if_false) {
  return map_vectors(BACKFLOW_VECTOR_LAMBDA(hn::IfThenElse(m, a, b), auto m, auto a, auto b), mask, if_true, if_false);
}
template <class T>
Pack<T> multiply_no_nan(const Pack<T>& a, const Pack<T>& b) {
  return zero_if(a == 0, a * b);
}
template <class T>
bool all(const Mask<T>& m) {
  const auto and_four_masks = [&](int i) HWY_ATTR {
    return hn::And(hn::And(m.v[i], m.v[i + 1]), hn::And(m.v[i + 2], m.v[i + 3]));
  };
  return hn::AllTrue(Tag<T>(), hn::And(and_four_masks(0), and_four_masks(4)));
}

template <class T>
Pack<T> load(const T* p) {
  const auto compute_vector = [&](Index i) HWY_ATTR { return hn::LoadU(Tag<T>(), p + i * lane_count<T>); };
  return {{compute_vector(0), compute_vector(1), compute_vector(2), compute_vector(3), compute_vector(4),
           compute_vector(5), compute_vector(6), compute_vector(7)}};
}
/// Reads the first `count` lanes, and zeroes the others, since another thread may write the memory after them.
template <class T>
Vector<T> load_partial(const T* source, Index count) {
  if (count >= lane_count<T>) return hn::LoadU(Tag<T>(), source);
  if (count <= 0) return hn::Zero(Tag<T>());
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
  return hn::MaskedLoad(hn::FirstN(Tag<T>(), count), Tag<T>(), source);
#else  // On these targets, Highway's MaskedLoad reads the whole vector.
  std::array<T, lane_count<T>> tail{};
  BACKFLOW_UNROLLED for (Index i = 0; i < lane_count<T> - 1; ++i) tail[i] = i < count ? source[i] : 0;
  return hn::LoadU(Tag<T>(), tail.data());
#endif
}
template <class T>
void store(const Pack<T>& x, T* p) {
  BACKFLOW_UNROLLED for (Index i = 0; i < 8; ++i) hn::StoreU(x.v[i], Tag<T>(), p + i * lane_count<T>);
}
template <class T>
Pack<T> broadcast_scalar(T scalar) {
  const Vector<T> v = hn::Set(Tag<T>(), scalar);
  return {{v, v, v, v, v, v, v, v}};
}
/// The initial value of a Pack, since GCC cannot compile its default constructor for NEON.
template <class T>
Pack<T> make_zero_pack() {
  return broadcast_scalar(T{0});
}

}  // namespace backflow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
