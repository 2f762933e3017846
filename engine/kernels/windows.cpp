#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/kernels/windows.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>

#include "pack-inl.hpp"
#include "windows.hpp"

HWY_BEFORE_NAMESPACE();
namespace backflow::HWY_NAMESPACE {
namespace {

/// A buffer for one image plane and its padding.
template <class T>
struct PaddedPlane {
  explicit PaddedPlane(const Windows& w)
      : pitch(w.width + 2 * w.padding),
        size(pitch * (w.height + 2 * w.padding)),
        padding(w.padding),
        buffer(size * Index{sizeof(T)}) {}
  void clear() const { std::fill_n(buffer.data<T>(), size, 0); }
  /// The address of row i of the image.
  T* get_image_row(Index i) const { return buffer.data<T>() + (i + padding) * pitch + padding; }

  Index pitch, size, padding;  // The pitch is the row stride.
  Buffer buffer;
};

/// Calls `visit(row of the padded plane, row of the patches, count)` for each kernel offset and output row.
template <class T>
void for_each_row(const Windows& w, const PaddedPlane<T>& padded, T*& patches, auto visit) {
  const Index rows = w.rows();
  const Index columns = w.columns();
  const Index pitch = padded.pitch;
  for (Index i = 0; i < w.kernel_height; ++i) {
    for (Index j = 0; j < w.kernel_width; ++j) {
      T* source = padded.buffer.template data<T>() + i * pitch + j;
      for (Index r = 0; r < rows; ++r, source += w.stride * pitch, patches += columns) visit(source, patches, columns);
    }
  }
}

template <class T>
HWY_FLATTEN void unfold_typed(const Windows& windows, const View& planes, const View& patches) {
  const Windows w = windows;
  const Tag<T> tag;
  const PaddedPlane<T> padded(w);
  padded.clear();
  const T* plane = planes.elements<T>();
  T* const end = patches.elements<T>() + patches.size;
  for (T* next = patches.elements<T>(); next != end;) {
    for (Index i = 0; i < w.height; ++i, plane += w.width) {
      std::copy_n(plane, w.width, padded.get_image_row(i));
    }
    for_each_row(w, padded, next, [&](const T* source, T* destination, Index count) HWY_ATTR {
      if (w.stride == 1 && end - destination >= count + lane_count<T>) {  // The next row overwrites the excess lanes.
        for (Index k = 0; k < count; k += lane_count<T>) hn::StoreU(hn::LoadU(tag, source + k), tag, destination + k);
      } else {
        for (Index k = 0; k < count; ++k) destination[k] = source[k * w.stride];
      }
    });
  }
}

template <class T>
HWY_FLATTEN void fold_typed(const Windows& windows, const View& patches, const View& planes) {
  const Windows w = windows;
  const Tag<T> tag;
  const PaddedPlane<T> padded(w);
  T* next = patches.elements<T>();
  for (T* plane = planes.elements<T>(); plane != planes.elements<T>() + planes.size;) {
    padded.clear();
    for_each_row(w, padded, next, [&](T* destination, const T* source, Index count) HWY_ATTR {
      for (Index k = 0; w.stride == 1 && k < count; k += lane_count<T>) {
        hn::StoreU(hn::Add(hn::LoadU(tag, destination + k), load_partial(source + k, count - k)), tag, destination + k);
      }
      for (Index k = 0; w.stride > 1 && k < count; ++k) destination[k * w.stride] += source[k];
    });
    for (Index i = 0; i < w.height; ++i, plane += w.width) {
      std::copy_n(padded.get_image_row(i), w.width, plane);
    }
  }
}

auto is_greater_or_nan(auto key, auto max_key) { return hn::Or(hn::Lt(max_key, key), hn::IsNaN(key)); }

/// Processes adjacent columns of one group. It writes to `candidates` if `is_scatter`, and otherwise to `selected`.
template <bool is_scatter, class D, class T>
void select_in_columns(D tag, Index size, Index inner, const T* keys, T* candidates, T* selected) {
  auto max_key = hn::LoadU(tag, keys);
  auto selection =
      is_scatter ? hn::Zero(tag) : hn::LoadU(tag, candidates);  // With `is_scatter`, the row index of the maximum.
  for (Index k = 1; k < size; ++k) {
    const auto key = hn::LoadU(tag, keys + k * inner);
    const auto is_new_max = is_greater_or_nan(key, max_key);
    max_key = hn::IfThenElse(is_new_max, key, max_key);
    selection = hn::IfThenElse(
        is_new_max, is_scatter ? hn::Set(tag, static_cast<T>(k)) : hn::LoadU(tag, candidates + k * inner), selection);
  }
  if (!is_scatter) return hn::StoreU(selection, tag, selected);
  for (Index k = 0; k < size; ++k) {
    const auto is_selected = hn::Eq(selection, hn::Set(tag, static_cast<T>(k)));
    hn::StoreU(hn::IfThenElseZero(is_selected, hn::LoadU(tag, selected)), tag, candidates + k * inner);
  }
}

/// Processes one group per lane, for groups of two adjacent elements.
template <bool is_scatter, class T>
void select_in_pairs(const T* keys, T* candidates, T* selected) {
  const Tag<T> tag;
  Vector<T> first = hn::Zero(tag);
  Vector<T> second = first;
  hn::LoadInterleaved2(tag, keys, first, second);
  const auto is_second_max = is_greater_or_nan(second, first);
  if constexpr (is_scatter) {
    const Vector<T> values = hn::LoadU(tag, selected);
    hn::StoreInterleaved2(hn::IfThenZeroElse(is_second_max, values), hn::IfThenElseZero(is_second_max, values), tag,
                          candidates);
  } else {
    hn::LoadInterleaved2(tag, candidates, first, second);
    hn::StoreU(hn::IfThenElse(is_second_max, second, first), tag, selected);
  }
}

/// Processes rows with the widest vector that fits `inner`. The last vector of a row may overlap the previous one.
template <bool is_scatter, class T, Index width = lane_count<T>>
void select_in_rows(Index group_count, Index size, Index inner, const T* keys, T* candidates, T* selected) {
  if constexpr (width > 1) {
    if (inner < width)
      return select_in_rows<is_scatter, T, width / 2>(group_count, size, inner, keys, candidates, selected);
  }
  for (Index group = 0; group < group_count;
       ++group, keys += size * inner, candidates += size * inner, selected += inner) {
    for (Index column = 0; column < inner; column += width) {
      const Index j = std::min(column, inner - width);
      select_in_columns<is_scatter>(hn::CappedTag<T, width>(), size, inner, keys + j, candidates + j, selected + j);
    }
  }
}

template <bool is_scatter, class T>
HWY_FLATTEN void select_by_max_key(Index size, Index inner, const View& keys, const View& candidates,
                                   const View& selected) {
  const Index group_count = selected.size / inner;
  Index processed_count = 0;
  for (; inner == 1 && size == 2 && processed_count + lane_count<T> <= group_count; processed_count += lane_count<T>) {
    select_in_pairs<is_scatter>(keys.elements<T>() + 2 * processed_count,
                                candidates.elements<T>() + 2 * processed_count,
                                selected.elements<T>() + processed_count);
  }
  select_in_rows<is_scatter>(group_count - processed_count, size, inner, keys.elements<T>() + 2 * processed_count,
                             candidates.elements<T>() + 2 * processed_count, selected.elements<T>() + processed_count);
}

template <class T>
void gather_by_max_key(Index size, Index inner, const View& keys, const View& candidates, const View& selected) {
  select_by_max_key<false, T>(size, inner, keys, candidates, selected);
}
template <class T>
void scatter_by_max_key(Index size, Index inner, const View& keys, const View& candidates, const View& selected) {
  select_by_max_key<true, T>(size, inner, keys, candidates, selected);
}

}  // namespace
}  // namespace backflow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace backflow {

void unfold(const Windows& windows, const View& planes, const View& patches) {
  BACKFLOW_TYPED(unfold_typed, planes.dtype)(windows, planes, patches);
}
void fold(const Windows& windows, const View& patches, const View& planes) {
  BACKFLOW_TYPED(fold_typed, planes.dtype)(windows, patches, planes);
}
void gather_at_maxima(Index size, Index inner, const View& keys, const View& candidates, const View& selected) {
  BACKFLOW_TYPED(gather_by_max_key, keys.dtype)(size, inner, keys, candidates, selected);
}
void scatter_to_maxima(Index size, Index inner, const View& keys, const View& selected, const View& candidates) {
  BACKFLOW_TYPED(scatter_by_max_key, keys.dtype)(size, inner, keys, candidates, selected);
}

}  // namespace backflow
#endif
