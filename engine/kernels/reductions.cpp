#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/kernels/reductions.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>

#include "../support/thread_pool.hpp"
#include "pack-inl.hpp"
#include "reductions.hpp"

HWY_BEFORE_NAMESPACE();
namespace backflow::HWY_NAMESPACE {
namespace {

struct SumReducer {
  static constexpr double identity = 0;
  static double combine(double a, double b) { return a + b; }
  static auto combine(auto a, auto b) { return hn::Add(a, b); }
  template <class T>
  static T reduce_lanes(Vector<T> v) {
    return hn::GetLane(hn::SumOfLanes(Tag<T>(), v));
  }
};

struct MaxReducer {
  static constexpr double identity = -INFINITY;
  static double combine(double a, double b) { return a < b || std::isnan(b) ? b : a; }
  static auto combine(auto a, auto b) { return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(b)), b, a); }
  template <class T>
  static T reduce_lanes(Vector<T> v) {
    return hn::AllFalse(Tag<T>(), hn::IsNaN(v)) ? hn::GetLane(hn::MaxOfLanes(Tag<T>(), v)) : T{NAN};
  }
};

/// At most this many elements are added sequentially in their own dtype. The partial sums accumulate in f64.
constexpr Index max_sequential_terms = 16;

/// Reduces contiguous elements; `length` is at most 4 * max_sequential_terms per lane.
template <class Reducer, class T>
HWY_INLINE T reduce_short_run(const T* x, Index length) {
  const Tag<T> tag;
  const Vector<T> identity = hn::Set(tag, T(Reducer::identity));
  const auto load_vector = [&](Index i) HWY_ATTR { return hn::LoadU(tag, x + i); };
  Vector<T> total = identity;
  Index i = 0;
  for (; i + 4 * lane_count<T> <= length; i += 4 * lane_count<T>) {
    const Vector<T> first_pair = Reducer::combine(load_vector(i), load_vector(i + lane_count<T>));
    const Vector<T> second_pair =
        Reducer::combine(load_vector(i + 2 * lane_count<T>), load_vector(i + 3 * lane_count<T>));
    total = Reducer::combine(total, Reducer::combine(first_pair, second_pair));
  }
  for (; i < length; i += lane_count<T>) {
    const Index count = std::min(length - i, lane_count<T>);
    total = Reducer::combine(total, hn::IfThenElse(hn::FirstN(tag, count), load_partial(x + i, count), identity));
  }
  return Reducer::template reduce_lanes<T>(total);
}

/// Reduces any number of contiguous elements, in chunks that do not depend on the thread count.
template <class Reducer, class T>
double reduce_run(const T* x, Index length) {
  constexpr Index short_run_length = 4 * max_sequential_terms * lane_count<T>, chunk_size = 32768;
  double total = Reducer::identity;
  if (length <= chunk_size) {
    for (Index i = 0; i < length; i += short_run_length) {
      total = Reducer::combine(total, double{reduce_short_run<Reducer>(x + i, std::min(short_run_length, length - i))});
    }
    return total;
  }
  const Index count = (length + chunk_size - 1) / chunk_size;
  const Buffer chunk_results(count * Index{sizeof(double)});
  parallel_for(count, choose_thread_count(static_cast<double>(length)), [&](Index c, int) HWY_ATTR {
    chunk_results.data<double>()[c] =
        reduce_run<Reducer>(x + c * chunk_size, std::min(chunk_size, length - c * chunk_size));
  });
  return reduce_run<Reducer>(chunk_results.data<double>(), count);
}

/// Reduces over the rows, `strip_width` columns at a time.
template <class Reducer, class T>
void reduce_rows(const T* x, Index row_count, Index width, T* y) {
  const Tag<T> tag;
  constexpr Index strip_width = 1024;
  std::array<double, strip_width> totals;
  std::array<T, strip_width> partial;
  for (Index start = 0; start < width; start += strip_width) {
    const Index column_count = std::min(strip_width, width - start);
    std::fill_n(totals.begin(), column_count, Reducer::identity);
    for (Index first_row = 0; first_row < row_count; first_row += max_sequential_terms) {
      const Index height = std::min(max_sequential_terms, row_count - first_row);
      for (Index j = 0; j < column_count; j += lane_count<T>) {
        const T* column = x + first_row * width + start + j;
        const auto load_row = [&](Index i) HWY_ATTR { return load_partial(column + i * width, column_count - j); };
        Vector<T> total = load_row(0);
        for (Index i = 1; i < height; ++i) total = Reducer::combine(total, load_row(i));
        hn::StoreU(total, tag, &partial[j]);
      }
      for (Index j = 0; j < column_count; ++j) totals[j] = Reducer::combine(totals[j], double{partial[j]});
    }
    std::copy_n(totals.begin(), column_count, y + start);
  }
}

template <class Reducer, class T>
void reduce(const View& y, const View& x, AxisRange axes) {
  const auto [outer, length, inner] = AxisPartition(x.shape, axes.first, axes.last);
  const T* source = x.elements<T>();
  T* destination = y.elements<T>();
  if (inner == 1 && length <= 4 * max_sequential_terms * lane_count<T>) {
    for (Index i = 0; i < outer; ++i) destination[i] = reduce_short_run<Reducer>(source + i * length, length);
  } else if (inner == 1) {
    for (Index i = 0; i < outer; ++i) destination[i] = static_cast<T>(reduce_run<Reducer>(source + i * length, length));
  } else {
    for (Index i = 0; i < outer; ++i)
      reduce_rows<Reducer>(source + i * length * inner, length, inner, destination + i * inner);
  }
}

template <class T>
void reduce_sum_typed(const View& y, const View& x, AxisRange axes) {
  reduce<SumReducer, T>(y, x, axes);
}
template <class T>
void reduce_max_typed(const View& y, const View& x, AxisRange axes) {
  reduce<MaxReducer, T>(y, x, axes);
}

template <class T>
void add_to_totals_typed(const View& partial_sums, double* totals) {
  const T* elements = partial_sums.elements<T>();
  for (Index j = 0, size = partial_sums.size; j < size; ++j) totals[j] += elements[j];
}

template <class T>
void broadcast_typed(const View& y, const View& x, AxisRange axes) {
  const Tag<T> tag;
  const auto [outer, length, inner] = AxisPartition(y.shape, axes.first, axes.last);
  const Index run_length = length * inner;
  const T* source = x.elements<T>();
  T* destination = y.elements<T>();
  T* const end = destination + y.size;
  for (; inner == 1 && end - destination >= run_length + lane_count<T>;
       destination += run_length) {  // The next run overwrites the excess lanes.
    const Vector<T> v = hn::Set(tag, *source++);
    for (Index j = 0; j < run_length; j += lane_count<T>) hn::StoreU(v, tag, destination + j);
  }
  for (; destination != end; destination += run_length, source += inner) {
    std::copy_n(source, inner, destination);
    for (Index copied_count = inner; copied_count < run_length; copied_count *= 2)
      std::copy_n(destination, std::min(copied_count, run_length - copied_count), destination + copied_count);
  }
}

}  // namespace
}  // namespace backflow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace backflow {

void reduce_sum(const View& y, const View& x, AxisRange axes) { BACKFLOW_TYPED(reduce_sum_typed, y.dtype)(y, x, axes); }
void reduce_max(const View& y, const View& x, AxisRange axes) { BACKFLOW_TYPED(reduce_max_typed, y.dtype)(y, x, axes); }
void add_to_totals(const View& partial_sums, double* totals) {
  BACKFLOW_TYPED(add_to_totals_typed, partial_sums.dtype)(partial_sums, totals);
}
void broadcast_elements(const View& y, const View& x, AxisRange axes) {
  BACKFLOW_TYPED(broadcast_typed, y.dtype)(y, x, axes);
}

}  // namespace backflow
#endif
