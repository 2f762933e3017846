#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/kernels/gather.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>

#include "../support/throw_error.hpp"
#include "gather.hpp"
#include "pack-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace backflow::HWY_NAMESPACE {
namespace {

/// Calls `visit(offset in the table, offset in the gathered rows)` for each row that `indices` selects.
void for_each_selected_row(const AxisPartition& table, const View& indices, auto visit) {
  constexpr Index batch_size = 64;
  std::array<Index, batch_size> rows;  // Decode a batch first, so that the copies do not stall on each index.
  Index gathered_offset = 0;
  for (Index i = 0; i < table.outer; ++i) {
    for (Index first = 0; first < indices.size; first += batch_size) {
      const Index count = std::min(batch_size, indices.size - first);
      for (Index j = 0; j < count; ++j) rows[j] = read_index(indices, first + j, table.length, "take", "index");
      for (Index j = 0; j < count; ++j) {
        visit((i * table.length + rows[j]) * table.inner,
              std::exchange(gathered_offset, gathered_offset + table.inner));
      }
    }
  }
}

/// Rows are often short, and wider vectors would leave longer tails.
template <class T>
using RowTag = hn::CappedTag<T, 32 / sizeof(T)>;

template <class T>
HWY_FLATTEN void gather_typed(const View& y, const View& x, const View& indices, Index axis) {
  const RowTag<T> tag;
  constexpr Index step = hn::MaxLanes(tag);
  const AxisPartition table(x.shape, axis, axis + 1);
  const Index width = table.inner;
  for_each_selected_row(
      table, indices,
      [&, rows = x.elements<T>(), gathered = y.elements<T>()](Index source_offset, Index destination_offset) HWY_ATTR {
        Index k = 0;
        for (; k + step <= width; k += step)
          hn::StoreU(hn::LoadU(tag, rows + source_offset + k), tag, gathered + destination_offset + k);
        BACKFLOW_UNROLLED for (Index j = 0; j < step - 1; ++j) {
          if (k + j < width) gathered[destination_offset + k + j] = rows[source_offset + k + j];
        }
      });
}

/// Adds rows of T into a table of Accumulator.
template <class T, class Accumulator>
HWY_FLATTEN void scatter_into(Accumulator* accumulators, const AxisPartition& table, const View& g,
                              const View& indices) {
  const RowTag<Accumulator> tag;
  const hn::Rebind<T, RowTag<Accumulator>> input_tag;
  constexpr Index step = hn::MaxLanes(tag);
  const Index width = table.inner;
  for_each_selected_row(
      table, indices, [&, gathered = g.elements<T>()](Index destination_offset, Index source_offset) HWY_ATTR {
        Index k = 0;
        for (; k + step <= width; k += step) {
          const auto terms = hn::LoadU(input_tag, gathered + source_offset + k);
          if constexpr (std::is_same_v<T, Accumulator>) {
            hn::StoreU(hn::Add(hn::LoadU(tag, accumulators + destination_offset + k), terms), tag,
                       accumulators + destination_offset + k);
          } else {
            hn::StoreU(hn::Add(hn::LoadU(tag, accumulators + destination_offset + k), hn::PromoteTo(tag, terms)), tag,
                       accumulators + destination_offset + k);
          }
        }
        BACKFLOW_UNROLLED for (Index j = 0; j < step - 1; ++j) {
          if (k + j < width) accumulators[destination_offset + k + j] += gathered[source_offset + k + j];
        }
      });
}

/// The inputs are pairs of rows and their indices. Above `max_f32_term_count` indices, f32 accumulates in f64.
template <class T>
void scatter_typed(const View& y, Views x, Index axis) {
  const AxisPartition table(y.shape, axis, axis + 1);
  const auto scatter_all = [&](auto* accumulators) HWY_ATTR {
    std::fill_n(accumulators, y.size, 0);
    for (std::size_t k = 0; k < x.size(); k += 2) scatter_into<T>(accumulators, table, x[k], x[k + 1]);
  };
  constexpr Index max_f32_term_count = 256;
  Index index_count = 0;
  for (std::size_t k = 1; k < x.size(); k += 2) index_count += x[k].size;
  if (std::is_same_v<T, double> || index_count <= max_f32_term_count) return scatter_all(y.elements<T>());
  const Buffer accumulators(y.size * Index{sizeof(double)});
  scatter_all(accumulators.data<double>());
  std::copy_n(accumulators.data<double>(), y.size, y.elements<T>());
}

}  // namespace
}  // namespace backflow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace backflow {

void throw_index_error(double index, Index size, std::string_view op, std::string_view index_name) {
  if (index >= 0 && index < static_cast<double>(size))
    throw_error(op, "the {} {} is not an integer", index_name, index);
  throw_error(op, "the {} {} is out of range for the size {}", index_name, index, size);
}

void gather_rows(const View& y, const View& table, const View& indices, Index axis) {
  BACKFLOW_TYPED(gather_typed, y.dtype)(y, table, indices, axis);
}
void scatter_rows(const View& y, Views pairs, Index axis) { BACKFLOW_TYPED(scatter_typed, y.dtype)(y, pairs, axis); }

}  // namespace backflow
#endif
