// The matrix product C = A B. A tile of C stays in registers while a strip of A is multiplied by a panel of B.
// The summation order of each element depends only on the shapes, not on the thread count.
#if defined(BACKFLOW_GEMM_INL) == defined(HWY_TARGET_TOGGLE)  // Once for each instruction set.
#ifdef BACKFLOW_GEMM_INL
#undef BACKFLOW_GEMM_INL
#else
#define BACKFLOW_GEMM_INL
#endif

#include <algorithm>
#include <cstring>

#include "../support/thread_pool.hpp"
#include "gemm.hpp"
#include "pack-inl.hpp"
#include "transpose.hpp"

HWY_BEFORE_NAMESPACE();
namespace backflow::HWY_NAMESPACE {

template <class T>
using Matrix = Strided<T>;

/// A matrix-vector product is memory-bound, so it prefetches this many bytes ahead.
constexpr Index prefetch_distance = 4 << 10;

constexpr int tile_rows = 6,
              tile_vectors = HWY_MAX_BYTES == 64 || HWY_ARCH_ARM_A64 ? 4 : 2;  // Limited by the register count.

/// Vertically adjacent tiles of equal height.
template <class T>
struct Tiles {
  Matrix<T> a, b, c;  // The rows of b and c are contiguous.
  Index depth, column_count;
  bool accumulate;
  Matrix<T> epilogue{};                // See `compute_gemm`.
  Index count = 1, a_tile_stride = 0;  // The stride separates consecutive tiles' strips of a.
};

/// Writes the first `count` lanes and no others, since another thread may own those.
template <class T>
void store_partial(Vector<T> v, T* destination, Index count) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  hn::BlendedStore(v, hn::FirstN(Tag<T>(), count), Tag<T>(), destination);
#else
  std::array<T, lane_count<T> > tail;
  hn::StoreU(v, Tag<T>(), tail.data());
  Index stored_count = 0;
  BACKFLOW_UNROLLED for (Index chunk_size = lane_count<T> / 2; chunk_size > 0; chunk_size /= 2) {
    if (count & chunk_size) std::memcpy(destination + stored_count, &tail[stored_count], chunk_size * sizeof(T));
    stored_count += count & chunk_size;
  }
#endif
}

/// Stores tiles to c. A local copy of these fields tells the compiler that no store to c aliases them.
template <class T>
struct TileWriter {
  explicit TileWriter(const Tiles<T>& t)
      : c(t.c.data),
        epilogue(t.epilogue.data),
        row_stride(t.c.row_stride),
        epilogue_row_stride(t.epilogue.row_stride),
        column_count(t.column_count),
        accumulate(t.accumulate) {}

  /// Applies the epilogue to, and stores, vector j of each row of the tile at `first_row`.
  template <int R, int C>
  void store(Index first_row, int j, Vector<T> (&sum)[R][C]) const {
    const Tag<T> tag;
    const Index remaining_count = column_count - j * lane_count<T>;
    if (remaining_count <= 0) return;  // A tile may be wider than the remainder of a row.
    T* const destination = c + first_row * row_stride + j * lane_count<T>;
    const auto load_epilogue = [&](Index row) HWY_ATTR {
      return load_partial(epilogue + row * epilogue_row_stride + j * lane_count<T>, remaining_count);
    };
    if (accumulate) {
      BACKFLOW_UNROLLED for (int r = 0; r < R; ++r) sum[r][j] =
          hn::Add(sum[r][j], load_partial(destination + r * row_stride, remaining_count));
    }
    if (epilogue && epilogue_row_stride == 0) {
      BACKFLOW_UNROLLED for (int r = 0; r < R; ++r) sum[r][j] = hn::Add(sum[r][j], load_epilogue(0));
    } else if (epilogue) {
      BACKFLOW_UNROLLED for (int r = 0; r < R; ++r) sum[r][j] = hn::Mul(sum[r][j], load_epilogue(first_row + r));
    }
    if (HWY_LIKELY(remaining_count >= lane_count<T>)) {
      BACKFLOW_UNROLLED for (int r = 0; r < R; ++r) hn::StoreU(sum[r][j], tag, destination + r * row_stride);
    } else {
      BACKFLOW_UNROLLED for (int r = 0; r < R; ++r)
          store_partial(sum[r][j], destination + r * row_stride, remaining_count);
    }
  }

  T *c, *epilogue;
  Index row_stride, epilogue_row_stride, column_count;
  bool accumulate;
};

template <class T, int R, int C>
HWY_FLATTEN HWY_NOINLINE void multiply_tiles(const Tiles<T>& t) {
  const TileWriter<T> writer(t);
  const Tag<T> tag;
  const Index a_row_stride = t.a.row_stride, a_column_stride = t.a.column_stride, b_row_stride = t.b.row_stride;
  // Full-vector loads extend into the next rows, which is harmless. Where they would extend past b's last row, only
  // the row's own lanes are read.
  Index edge_depth = 0;
  while (edge_depth < t.depth && edge_depth * b_row_stride + t.column_count < C * lane_count<T>) ++edge_depth;
  for (Index tile = 0; tile < t.count; ++tile) {
    Vector<T> sum[R][C];
    BACKFLOW_UNROLLED for (auto& row : sum) BACKFLOW_UNROLLED for (auto& v : row) v = hn::Zero(tag);
    const T *a = t.a.data + tile * t.a_tile_stride, *b = t.b.data;
    const bool is_narrow = b_row_stride <= C * lane_count<T>;
    const T* prefetch_address = b + t.depth * b_row_stride + prefetch_distance / sizeof(T);
    Vector<T> row[C];
    const auto accumulate_row = [&]() HWY_ATTR {
      BACKFLOW_UNROLLED for (int r = 0; r < R; ++r) {
        const Vector<T> factor = hn::Set(tag, a[r * a_row_stride]);
        BACKFLOW_UNROLLED for (int c = 0; c < C; ++c) sum[r][c] = hn::MulAdd(factor, row[c], sum[r][c]);
      }
    };
    _Pragma("GCC unroll 4") for (Index k = t.depth - edge_depth; k > 0; --k, a += a_column_stride, b += b_row_stride) {
      BACKFLOW_UNROLLED for (int c = 0; c < C; ++c) row[c] = hn::LoadU(tag, b + c * lane_count<T>);
      if (C > tile_vectors && is_narrow) {  // The preceding product prefetches the other half.
        BACKFLOW_UNROLLED for (Index c = 0; c < C * lane_count<T> / 2; c += 64 / sizeof(T))
            __builtin_prefetch(prefetch_address + c);
        prefetch_address += C * lane_count<T> / 2;
      }
      accumulate_row();
    }
    for (Index k = edge_depth; k > 0; --k, a += a_column_stride, b += b_row_stride) {
      BACKFLOW_UNROLLED for (int c = 0; c < C; ++c) row[c] =
          load_partial(b + c * lane_count<T>, t.column_count - c * lane_count<T>);
      accumulate_row();
    }
    BACKFLOW_UNROLLED for (int c = 0; c < C; ++c) writer.store(tile * R, c, sum);
  }
}

template <class T, int... i>
constexpr auto make_tile_kernels(std::integer_sequence<int, i...> /*indices*/) {
  return std::array{multiply_tiles<T, i % tile_rows + 1, i / tile_rows + 1>...};
}

/// y = A x, for A with contiguous rows.
template <class T, int R>
void compute_row_dots(const Matrix<T>& a, const T* x, Index depth, T* y) {
  const Tag<T> tag;
  Vector<T> sum[R];
  BACKFLOW_UNROLLED for (auto& v : sum) v = hn::Zero(tag);
  Index k = 0;
  for (; k + lane_count<T> <= depth; k += lane_count<T>) {
    const Vector<T> factor = hn::LoadU(tag, x + k);
    BACKFLOW_UNROLLED for (Index c = 0; c < R * lane_count<T>; c += 64 / sizeof(T))
        __builtin_prefetch(a.data + prefetch_distance / sizeof(T) + R * k + c);
    BACKFLOW_UNROLLED for (int r = 0; r < R; ++r) sum[r] =
        hn::MulAdd(factor, hn::LoadU(tag, a.data + r * a.row_stride + k), sum[r]);
  }
  if (k < depth) {
    const auto load_tail = [&](const T* p) HWY_ATTR { return load_partial(p + k, depth - k); };
    BACKFLOW_UNROLLED for (int r = 0; r < R; ++r) sum[r] =
        hn::MulAdd(load_tail(x), load_tail(a.data + r * a.row_stride), sum[r]);
  }
  BACKFLOW_UNROLLED for (int r = 0; r < R; ++r) y[r] = hn::GetLane(hn::SumOfLanes(tag, sum[r]));
}

template <class T>
HWY_FLATTEN HWY_NOINLINE void multiply_matrix_vector(const Matrix<T>& a, const T* x, Index row_count, Index depth,
                                                     T* y) {
  Index i = 0;
  for (; i + 4 <= row_count; i += 4) compute_row_dots<T, 4>(a.get_submatrix(i, 0), x, depth, y + i);
  for (; i < row_count; ++i) compute_row_dots<T, 1>(a.get_submatrix(i, 0), x, depth, y + i);
}

/// y = x B, for B with contiguous rows, in blocks of rows that fit in the cache.
template <class T>
void multiply_vector_matrix(T* x, const Matrix<T>& b, Index depth, Index column_count, T* y, bool accumulate = false) {
  Index block_depth = b.row_stride <= 256 ? 64 : 16;
  if (b.row_stride * Index{sizeof(T)} <= 128) block_depth = 256;
  for (Index k = 0; k < depth; k += block_depth) {
    for (Index j = 0; j < column_count; j += 8 * lane_count<T>) {
      const Index remaining_count = column_count - j;
      const Tiles<T> tile{{x + k, 0, 1},   b.get_submatrix(k, j), {y + j, 0, 1}, std::min(block_depth, depth - k),
                          remaining_count, accumulate || k > 0};
      if (remaining_count > 4 * lane_count<T>) {
        multiply_tiles<T, 1, 8>(tile);
      } else if (remaining_count > 2 * lane_count<T>) {
        multiply_tiles<T, 1, 4>(tile);
      } else {
        multiply_tiles<T, 1, 2>(tile);
      }
    }
  }
}

/// Copies `count` rows of `length` elements to rows that are `width` apart. It writes whole vectors.
template <class T>
void pack_rows(const T* source, Index stride, Index count, Index length, Index width, T* destination) {
  for (Index i = 0; i < count; ++i, source += stride, destination += width) {
    for (Index j = 0; j < width; j += lane_count<T>)
      hn::StoreU(load_partial(source + j, length - j), Tag<T>(), destination + j);
  }
}

/// Distributes rows evenly among tiles, since a tile of under four rows would stall on its accumulators.
struct RowStrips {
  explicit RowStrips(Index row_count)
      : count((row_count + tile_rows - 1) / tile_rows),
        height(row_count / count),
        tall_strip_count(row_count % count) {}
  Index get_first_row(Index strip) const { return strip * height + std::min(strip, tall_strip_count); }

  Index count, height, tall_strip_count;  // The first `tall_strip_count` strips have one row more.
};

/// Blocks are sized so that a panel of B stays in the L1 cache, and a block of A in L2.
template <class T>
HWY_NOINLINE void multiply_blocks(const Matrix<T>& a, const Matrix<T>& b, const Matrix<T>& c, const Matrix<T>& epilogue,
                                  Index row_count, Index depth, Index column_count) {
  static constexpr auto kernels = make_tile_kernels<T>(std::make_integer_sequence<int, tile_rows * tile_vectors>());
  constexpr Index panel_width = tile_vectors * lane_count<T>;
  const auto get_balanced_block_size = [](Index length, Index max_size) {
    return length <= max_size ? length : (length - 1) / ((length - 1) / max_size + 1) + 1;
  };
  const Index block_depth = get_balanced_block_size(depth, 264);
  const Index block_rows = get_balanced_block_size((row_count - 1) / tile_rows + 1, 192 / sizeof(T)) * tile_rows;
  const bool has_large_b_stride =
      block_depth * b.row_stride * Index{sizeof(T)} > (64 << 10) && b.row_stride > panel_width;
  const bool pack_b = b.column_stride != 1 || (has_large_b_stride && row_count > Index{2} * tile_rows);
  const bool pack_a = a.column_stride != 1 && column_count > 2 * panel_width &&
                      block_depth * a.column_stride * Index{sizeof(T)} > (64 << 10);
  const Buffer buffer =
      pack_a || pack_b ? Buffer(block_depth * (panel_width + pack_a * block_rows) * sizeof(T)) : Buffer();
  T* const panel = buffer.data<T>();
  T* const packed_a = pack_a ? panel + block_depth * panel_width : nullptr;

  for (Index first_row = 0; first_row < row_count; first_row += block_rows) {
    const RowStrips strips(std::min(block_rows, row_count - first_row));
    for (Index k = 0; k < depth; k += block_depth) {
      Tiles<T> t{a, b, c, std::min(block_depth, depth - k), 0, k > 0};
      const Index packed_size = tile_rows * t.depth;
      for (Index s = 0; pack_a && s < strips.count; ++s) {
        const Index height = strips.get_first_row(s + 1) - strips.get_first_row(s);
        pack_rows(a.at(first_row + strips.get_first_row(s), k), a.column_stride, t.depth, height, tile_rows,
                  packed_a + s * packed_size);
      }
      if (pack_a) t.a = {packed_a, 1, tile_rows};
      for (Index j = 0; j < column_count; j += panel_width) {
        t.column_count = std::min(panel_width, column_count - j);
        t.b = pack_b ? Matrix<T>{panel, panel_width, 1} : b.get_submatrix(k, j);
        if (b.column_stride != 1) {
          if (t.column_count < panel_width) std::fill_n(panel, t.depth * panel_width, 0);
          transpose_block(b.at(k, j), b.column_stride, t.column_count, t.depth, panel, panel_width);
        } else if (pack_b) {
          pack_rows(b.at(k, j), b.row_stride, t.depth, t.column_count, panel_width, panel);
        }
        const auto multiply_strips = [&](Index first, Index count, Index height) HWY_ATTR {
          const Index i = first_row + strips.get_first_row(first);
          t.a.data = pack_a ? packed_a + first * packed_size : a.at(i, k);
          t.c.data = c.at(i, j);
          t.count = count;
          t.a_tile_stride = pack_a ? packed_size : height * a.row_stride;
          if (k + t.depth == depth) t.epilogue = epilogue.get_submatrix(i, j);
          kernels[(t.column_count - 1) / lane_count<T> * tile_rows + height - 1](t);
        };
        if (strips.tall_strip_count > 0) multiply_strips(0, strips.tall_strip_count, strips.height + 1);
        multiply_strips(strips.tall_strip_count, strips.count - strips.tall_strip_count, strips.height);
      }
    }
  }
}

/// `epilogue`, if not null, is a row (with row_stride 0) that is added to each row, or a matrix to multiply by.
template <class T>
HWY_NOINLINE void compute_gemm(const Matrix<T>& a, const Matrix<T>& b, T* c, const Matrix<T>& epilogue, Index row_count,
                               Index depth, Index column_count) {
  if (depth == 0) return std::fill(c, c + row_count * column_count, 0);
  if (row_count == 1 && column_count > 1 && !epilogue.data) {  // Then C has the same memory layout as Cᵀ = BᵀAᵀ.
    return compute_gemm(b.transposed(), a.transposed(), c, epilogue, column_count, depth, 1);
  }
  if (std::is_same_v<T, float> && depth > max_f32_depth && !epilogue.data) {
    const Index half = depth / 2;
    const Buffer second_product(row_count * column_count * Index{sizeof(T)});
    compute_gemm(a, b, c, epilogue, row_count, half, column_count);
    compute_gemm(a.get_submatrix(0, half), b.get_submatrix(half, 0), second_product.data<T>(), epilogue, row_count,
                 depth - half, column_count);
    for (Index i = 0; i < row_count * column_count; ++i) c[i] += second_product.data<T>()[i];
    return;
  }
  if (b.column_stride != 1 && a.column_stride == 1 && !epilogue.data &&
      row_count * (depth + column_count) < depth * column_count / 2) {
    // Transposing A and C costs less than transposing B.
    const Buffer transposed_product(row_count * column_count * Index{sizeof(T)});
    compute_gemm(b.transposed(), a.transposed(), transposed_product.data<T>(), epilogue, column_count, depth,
                 row_count);
    return transpose_block(transposed_product.data<T>(), row_count, column_count, row_count, c, column_count);
  }
  const bool splits_rows = row_count >= column_count;
  const auto multiply_range = [&](Index start, Index count) HWY_ATTR {
    if (column_count == 1 && depth > 1 && a.column_stride == 1) {
      multiply_matrix_vector(a.get_submatrix(start, 0), b.data, count, depth, c + start);
    } else if (column_count == 1 && depth > 1) {
      multiply_vector_matrix(b.data, a.get_submatrix(start, 0).transposed(), depth, count, c + start);
    } else if (splits_rows) {
      multiply_blocks(a.get_submatrix(start, 0), b, {c + start * column_count, column_count, 1},
                      epilogue.get_submatrix(start, 0), count, depth, column_count);
    } else {
      multiply_blocks(a, b.get_submatrix(0, start), {c + start, column_count, 1}, epilogue.get_submatrix(0, start),
                      row_count, depth, count);
    }
  };
  const auto work = static_cast<double>(row_count * column_count) * static_cast<double>(depth);
  const Index thread_count = choose_thread_count(column_count == 1 ? work : work / 5);
  const Index length = splits_rows ? row_count : column_count;
  if (thread_count == 1) return multiply_range(0, length);
  const Index chunk_length = ((length - 1) / (16 * thread_count) + 1) * 16;
  parallel_for((length - 1) / chunk_length + 1, static_cast<int>(thread_count), [&](Index chunk_index, int) HWY_ATTR {
    multiply_range(chunk_index * chunk_length, std::min(chunk_length, length - chunk_index * chunk_length));
  });
}

}  // namespace backflow::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
