#include "backends/cpu/runtime/gemm.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "backends/cpu/runtime/flush_subnormals.h"

#define HLOD_INLINE [[gnu::always_inline]] inline

namespace hlod::cpu {
namespace {

// A panel of b (a register tile's columns, kMaxDepth deep) stays in L1 while the rows of a block of
// a stream past it from L2.
constexpr int kTileRows = 6;
constexpr int64_t kMaxDepth = 256;
constexpr int64_t kBlockRows = 32 * kTileRows;
constexpr int64_t kBlockBytes = 512;  // Of a row of b that is packed at once.

struct alignas(64) PackedBlocks {
  char a[kBlockRows * kMaxDepth * 8 + 64];
  char b[kBlockBytes * kMaxDepth];
};

PackedBlocks& ThreadBlocks() {
  thread_local const auto kBlocks = std::make_unique_for_overwrite<PackedBlocks>();
  return *kBlocks;
}

template <typename T, int kBytes>
using Vector [[gnu::vector_size(kBytes), gnu::aligned(alignof(T)), gnu::may_alias]] = T;

template <typename T>
struct Tile {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const T* a;
  int64_t a_row_stride;
  int64_t a_depth_stride;
  const T* b;  // Whole vectors can be read from each row.
  int64_t b_stride;
  T* c;
  int64_t c_stride;
  bool accumulate;
};

// Rows beyond the tile's repeat its last one, and are not stored.
template <typename T, int kBytes, int kRows, int kVectors>
HLOD_INLINE void MultiplyTile(const Tile<T>& tile) {
  using V = Vector<T, kBytes>;
  constexpr int64_t kLanes = kBytes / sizeof(T);
  const T* rows[kRows];
  for (int i = 0; i < kRows; ++i) {
    rows[i] = tile.a + std::min<int64_t>(i, tile.rows - 1) * tile.a_row_stride;
  }
  V sums[kRows][kVectors] = {};
  const T* b = tile.b;
  int64_t at = 0;
#pragma unroll 2
  for (int64_t k = tile.depth; k > 0; --k, b += tile.b_stride, at += tile.a_depth_stride) {
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
#pragma unroll
      for (int j = 0; j < kVectors; ++j) sums[i][j] += rows[i][at] * reinterpret_cast<const V*>(b)[j];
    }
  }

  const bool whole = tile.rows == kRows && tile.columns == kVectors * kLanes;
  if (whole) {
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      V* c = reinterpret_cast<V*>(tile.c + i * tile.c_stride);
#pragma unroll
      for (int j = 0; j < kVectors; ++j) c[j] = tile.accumulate ? c[j] + sums[i][j] : sums[i][j];
    }
    return;
  }
  T spilled[kRows][kVectors * kLanes];
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
#pragma unroll
    for (int j = 0; j < kVectors; ++j) reinterpret_cast<V*>(spilled[i])[j] = sums[i][j];
  }
  for (int64_t i = 0; i < tile.rows; ++i) {
    T* c = tile.c + i * tile.c_stride;
#pragma nounroll
    for (int64_t j = 0; j < tile.columns; ++j) c[j] = tile.accumulate ? c[j] + spilled[i][j] : spilled[i][j];
  }
}

// Goes down the rows of `tile`, which may be many. `a_tile_stride` leads from one tile to the next.
template <typename T, int kBytes, int kVectors>
HLOD_INLINE void MultiplyPanel(Tile<T> tile, int64_t a_tile_stride) {
  if constexpr (kVectors > 1) {
    if (tile.columns * sizeof(T) <= kVectors / 2 * kBytes) {
      return MultiplyPanel<T, kBytes, kVectors / 2>(tile, a_tile_stride);
    }
  }
  for (int64_t left = tile.rows; left > 0; left -= kTileRows) {
    tile.rows = std::min<int64_t>(left, kTileRows);
    if (left > 4) {
      MultiplyTile<T, kBytes, kTileRows, kVectors>(tile);
    } else if (left > 2) {
      MultiplyTile<T, kBytes, 4, kVectors>(tile);
    } else {
      MultiplyTile<T, kBytes, 2, kVectors>(tile);
    }
    tile.a += a_tile_stride;
    tile.c += kTileRows * tile.c_stride;
  }
}

// Transposes a square of 32 bytes a side.
template <typename T>
HLOD_INLINE void TransposeSquare(const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  using Half = Vector<T, 16>;
  using V = Vector<T, 32>;
  constexpr int kHalf = 16 / sizeof(T);
  for (int64_t first = 0; first < 2 * kHalf; first += kHalf) {
    auto half = [&](int64_t row) { return reinterpret_cast<const Half*>(from + row * from_stride + first); };
    auto out = [&](int64_t row) { return reinterpret_cast<V*>(to + (first + row) * to_stride); };
    if constexpr (kHalf == 2) {
      const V x = __builtin_shufflevector(*half(0), *half(2), 0, 1, 2, 3);
      const V y = __builtin_shufflevector(*half(1), *half(3), 0, 1, 2, 3);
      *out(0) = __builtin_shufflevector(x, y, 0, 4, 2, 6);
      *out(1) = __builtin_shufflevector(x, y, 1, 5, 3, 7);
    } else {
      V r[4];
      for (int i = 0; i < 4; ++i) r[i] = __builtin_shufflevector(*half(i), *half(i + 4), 0, 1, 2, 3, 4, 5, 6, 7);
      const V low01 = __builtin_shufflevector(r[0], r[1], 0, 8, 1, 9, 4, 12, 5, 13);
      const V high01 = __builtin_shufflevector(r[0], r[1], 2, 10, 3, 11, 6, 14, 7, 15);
      const V low23 = __builtin_shufflevector(r[2], r[3], 0, 8, 1, 9, 4, 12, 5, 13);
      const V high23 = __builtin_shufflevector(r[2], r[3], 2, 10, 3, 11, 6, 14, 7, 15);
      *out(0) = __builtin_shufflevector(low01, low23, 0, 1, 8, 9, 4, 5, 12, 13);
      *out(1) = __builtin_shufflevector(low01, low23, 2, 3, 10, 11, 6, 7, 14, 15);
      *out(2) = __builtin_shufflevector(high01, high23, 0, 1, 8, 9, 4, 5, 12, 13);
      *out(3) = __builtin_shufflevector(high01, high23, 2, 3, 10, 11, 6, 7, 14, 15);
    }
  }
}

// Copies b[depth, columns] into panels of kWidth columns, the last one padded with zeros.
template <typename T, int64_t kWidth>
HLOD_INLINE void PackColumns(const T* b, int64_t row_stride, int64_t column_stride, int64_t depth,
                             int64_t columns, T* panels) {
  constexpr int64_t kSide = 32 / sizeof(T);
  auto place = [&](int64_t k, int64_t j) { return panels + j / kWidth * kWidth * depth + k * kWidth + j % kWidth; };
  int64_t done_columns = 0;
  int64_t done_depth = depth;
  if (column_stride == 1) {
    done_columns = columns / kWidth * kWidth;
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t j = 0; j < done_columns; j += kWidth) {
        std::memcpy(panels + j * depth + k * kWidth, b + k * row_stride + j, kWidth * sizeof(T));
      }
    }
  } else if (row_stride == 1) {
    done_columns = columns / kSide * kSide;
    done_depth = depth / kSide * kSide;
    for (int64_t j = 0; j < done_columns; j += kSide) {
      for (int64_t k = 0; k < done_depth; k += kSide) {
        TransposeSquare(b + j * column_stride + k, column_stride, place(k, j), kWidth);
      }
    }
  }
  const int64_t padded = (columns + kWidth - 1) / kWidth * kWidth;
  for (int64_t k = done_columns == padded ? done_depth : 0; k < depth; ++k) {
    for (int64_t j = k < done_depth ? done_columns : 0; j < padded; ++j) {
      *place(k, j) = j < columns ? b[k * row_stride + j * column_stride] : 0;
    }
  }
}

// Copies a[rows, depth] into panels of kTileRows rows, in which the depth comes first.
template <typename T>
HLOD_INLINE void PackRows(const T* a, int64_t row_stride, int64_t depth_stride, int64_t rows,
                          int64_t depth, T* panels) {
  const int64_t whole = row_stride == 1 ? rows / kTileRows * kTileRows : 0;
  for (int64_t first = 0; first < depth; first += 8) {
    const int64_t last = std::min(first + 8, depth);
    for (int64_t i = 0; i < whole; i += kTileRows) {
      for (int64_t k = first; k < last; ++k) {
        std::memcpy(panels + i * depth + k * kTileRows, a + k * depth_stride + i, kTileRows * sizeof(T));
      }
    }
    for (int64_t i = whole; i < rows; ++i) {
      T* row = panels + i / kTileRows * kTileRows * depth + i % kTileRows;
      for (int64_t k = first; k < last; ++k) row[k * kTileRows] = a[i * row_stride + k * depth_stride];
    }
  }
}

template <typename T, int kBytes, int kVectors>
HLOD_INLINE void Multiply(const Gemm& gemm) {
  constexpr int64_t kWidth = int64_t{kVectors} * kBytes / sizeof(T);
  constexpr int64_t kBlockColumns = kBlockBytes / sizeof(T);
  const FlushSubnormals flush;
  const StridedMatrix& a = gemm.a;
  const StridedMatrix& b = gemm.b;
  T* packed_a = reinterpret_cast<T*>(ThreadBlocks().a);
  T* packed_b = reinterpret_cast<T*>(ThreadBlocks().b);
  auto even_step = [](int64_t size, int64_t most, int64_t grain) {
    const int64_t steps = (size + most - 1) / most;
    return ((size + steps - 1) / steps + grain - 1) / grain * grain;
  };
  const int64_t depth_step = even_step(gemm.depth, kMaxDepth, 8);
  const int64_t row_step = even_step(gemm.rows, kBlockRows, kTileRows);

  // Packing pays where a panel is read often, and would otherwise be spread over the cache.
  const bool packs_a = a.column_stride != 1;
  const bool packs_b = b.column_stride != 1 || gemm.columns % kWidth != 0 ||
                       (gemm.rows > 4 * kTileRows && b.row_stride * sizeof(T) > 256);

  for (int64_t k = 0; k < gemm.depth; k += depth_step) {
    const int64_t depth = std::min(depth_step, gemm.depth - k);
    for (int64_t i = 0; i < gemm.rows; i += row_step) {
      const int64_t rows = std::min(row_step, gemm.rows - i);
      const T* block_a = static_cast<const T*>(a.data) + i * a.row_stride + k * a.column_stride;
      if (packs_a) PackRows(block_a, a.row_stride, a.column_stride, rows, depth, packed_a);
      for (int64_t j = 0; j < gemm.columns; j += kWidth) {
        const T* block_b = static_cast<const T*>(b.data) + k * b.row_stride + j * b.column_stride;
        const bool still_packed = i > 0 && gemm.columns <= kBlockColumns;
        if (packs_b && j % kBlockColumns == 0 && !still_packed) {
          PackColumns<T, kWidth>(block_b, b.row_stride, b.column_stride, depth,
                                 std::min(kBlockColumns, gemm.columns - j), packed_b);
        }
        const Tile<T> panel = {
            .rows = rows,
            .columns = std::min(kWidth, gemm.columns - j),
            .depth = depth,
            .a = packs_a ? packed_a : block_a,
            .a_row_stride = packs_a ? 1 : a.row_stride,
            .a_depth_stride = packs_a ? kTileRows : 1,
            .b = packs_b ? packed_b + j % kBlockColumns * depth : block_b,
            .b_stride = packs_b ? kWidth : b.row_stride,
            .c = static_cast<T*>(gemm.c) + i * gemm.c_row_stride + j,
            .c_stride = gemm.c_row_stride,
            .accumulate = k > 0,
        };
        MultiplyPanel<T, kBytes, kVectors>(panel, kTileRows * (packs_a ? depth : a.row_stride));
      }
    }
  }
}

template <typename T>
void MultiplyBaseline(const Gemm& gemm) {
  Multiply<T, 16, 2>(gemm);
}

template <typename T>
[[gnu::target("avx2,fma")]] void MultiplyAvx2(const Gemm& gemm) {
  Multiply<T, 32, 2>(gemm);
}

template <typename T>
[[gnu::target("avx512f,avx512vl,avx512dq,avx512bw,fma"), clang::min_vector_width(512)]] void
MultiplyAvx512(const Gemm& gemm) {
  Multiply<T, 64, 4>(gemm);
}

template <typename T>
GemmFunction ForIsa(Isa isa) {
  if (isa == Isa::kAvx512) return MultiplyAvx512<T>;
  return isa == Isa::kAvx2 ? MultiplyAvx2<T> : MultiplyBaseline<T>;
}

}  // namespace

GemmFunction GemmFor(ElementType type, Isa isa) {
  if (type == ElementType::kF32) return ForIsa<float>(isa);
  if (type == ElementType::kF64) return ForIsa<double>(isa);
  return type == ElementType::kS32 ? ForIsa<uint32_t>(isa) : ForIsa<uint64_t>(isa);
}

}  // namespace hlod::cpu
