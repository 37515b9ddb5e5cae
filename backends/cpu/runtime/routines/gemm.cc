#include "backends/cpu/runtime/routines/gemm.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <memory>
#include <type_traits>
#include <utility>

#include "backends/cpu/runtime/float_mode.h"
#include "backends/cpu/runtime/lapack/openblas.h"
#include "backends/cpu/runtime/routines/vectors.h"
#include "compiler/hlo/shape.h"

namespace hlod::cpu {
namespace {

// A panel of b (a register tile's columns, kMaxDepth deep) stays in L1 while the rows of a block of
// a stream past it from L2.
constexpr int kTileRows = 6;
constexpr int64_t kMaxDepth = 256;
constexpr int64_t kBlockRows = 32 * kTileRows;
constexpr int64_t kBlockBytes = 512;  // Of a row of b that is packed at once.

constexpr int64_t kMaxBlocksInOneSum = 256;

constexpr int64_t kRowsAhead = 8;  // Packing jumps from row to row, which no hardware foresees.

struct alignas(64) PackedBlocks {
  char a[kBlockRows * kMaxDepth * 8 + 64];
  char b[kBlockBytes * kMaxDepth];
  char c[kBlockRows * kBlockBytes];  // For MultiplyInSlabs.
};

PackedBlocks& ThreadBlocks() {
  thread_local const auto kBlocks = std::make_unique_for_overwrite<PackedBlocks>();
  return *kBlocks;
}

template <typename T>
struct Tile {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const T* a;
  const int64_t* row_offsets;  // a[i, k] is at row_offsets[i] + depth_offsets[k].
  const int64_t* depth_offsets;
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
    rows[i] = tile.a + tile.row_offsets[std::min<int64_t>(i, tile.rows - 1)];
  }
  for (int i = 0; i < kRows; ++i) __builtin_prefetch(tile.c + i * tile.c_stride + kLanes, 1);
  V sums[kRows][kVectors] = {};
  const T* b = tile.b;
#pragma nounroll  // Unrolled, it spills.
  for (int64_t k = 0; k < tile.depth; ++k, b += tile.b_stride) {
    const int64_t at = tile.depth_offsets[k];
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
#pragma unroll
      for (int j = 0; j < kVectors; ++j)
        sums[i][j] += rows[i][at] * At<kBytes>(b + j * kLanes).value;
    }
  }

  const bool whole = tile.rows == kRows && tile.columns == kVectors * kLanes;
  if (whole) {
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
#pragma unroll
      for (int j = 0; j < kVectors; ++j) {
        auto& c = At<kBytes>(tile.c + i * tile.c_stride + j * kLanes);
        c.value = tile.accumulate ? c.value + sums[i][j] : sums[i][j];
      }
    }
    return;
  }
  T spilled[kRows][kVectors * kLanes];
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
#pragma unroll
    for (int j = 0; j < kVectors; ++j) At<kBytes>(spilled[i] + j * kLanes).value = sums[i][j];
  }
  for (int64_t i = 0; i < tile.rows; ++i) {
    T* c = tile.c + i * tile.c_stride;
    int64_t j = 0;
#pragma nounroll
    for (constexpr int64_t kStep = 16 / sizeof(T); j + kStep <= tile.columns; j += kStep) {
      const Vector<T, 16> sum = At<16>(spilled[i] + j).value;
      At<16>(c + j).value = tile.accumulate ? At<16>(c + j).value + sum : sum;
    }
#pragma clang loop unroll(disable) vectorize(disable)
    for (; j < tile.columns; ++j) c[j] = tile.accumulate ? c[j] + spilled[i][j] : spilled[i][j];
  }
}

// A tile is a function of its own, so that its loop has all the registers.
template <typename T, int kRows, int kVectors>
[[gnu::noinline]] void MultiplyTileIn(std::integral_constant<int, 16>, const Tile<T>& tile) {
  MultiplyTile<T, 16, kRows, kVectors>(tile);
}

template <typename T, int kRows, int kVectors>
[[gnu::noinline, HLOD_AVX2]] void MultiplyTileIn(std::integral_constant<int, 32>,
                                                 const Tile<T>& tile) {
  MultiplyTile<T, 32, kRows, kVectors>(tile);
}

template <typename T, int kRows, int kVectors>
[[gnu::noinline, HLOD_AVX512]] void MultiplyTileIn(std::integral_constant<int, 64>,
                                                   const Tile<T>& tile) {
  MultiplyTile<T, 64, kRows, kVectors>(tile);
}

// Goes down the rows of `tile`, which may be many.
template <typename T, int kBytes, int kVectors>
HLOD_INLINE void MultiplyPanel(Tile<T> tile) {
  if constexpr (kVectors > 1) {
    if (tile.columns * sizeof(T) <= kVectors / 2 * kBytes) {
      return MultiplyPanel<T, kBytes, kVectors / 2>(tile);
    }
  }
  constexpr std::integral_constant<int, kBytes> kRegisters;
  for (int64_t left = tile.rows; left > 0; left -= kTileRows) {
    tile.rows = std::min<int64_t>(left, kTileRows);
    if (left > 4) {
      MultiplyTileIn<T, kTileRows, kVectors>(kRegisters, tile);
    } else if (left > 2) {
      MultiplyTileIn<T, 4, kVectors>(kRegisters, tile);
    } else {
      MultiplyTileIn<T, 2, kVectors>(kRegisters, tile);
    }
    tile.row_offsets += kTileRows;
    tile.c += kTileRows * tile.c_stride;
  }
}

// Copies b[depth, columns] into panels of kWidth columns. What pads the last one is never stored.
template <typename T, int64_t kWidth>
HLOD_INLINE void PackColumns(const T* b, int64_t row_stride, int64_t column_stride, int64_t depth,
                             int64_t columns, T* panels) {
  constexpr int64_t kSide = 32 / sizeof(T);
  auto place = [&](int64_t k, uint64_t j) {
    return panels + j / kWidth * kWidth * depth + k * kWidth + j % kWidth;
  };
  int64_t done_columns = 0;
  int64_t done_depth = depth;
  if (column_stride == 1) {
    // The padding is read from the next rows, as long as there are any.
    done_columns = (columns + kWidth - 1) / kWidth * kWidth;
    done_depth =
        std::max<int64_t>(depth - (done_columns - columns + row_stride - 1) / row_stride, 0);
    for (int64_t k = 0; k < done_depth; ++k) {
      for (int64_t j = 0; j < done_columns; j += kWidth) {
        __builtin_prefetch(b + (k + kRowsAhead) * row_stride + j);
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
  for (int64_t k = done_columns >= columns ? done_depth : 0; k < depth; ++k) {
#pragma clang loop unroll(disable) vectorize(disable)
    for (int64_t j = k < done_depth ? done_columns : 0; j < columns; ++j) {
      *place(k, j) = b[k * row_stride + j * column_stride];
    }
  }
}

// Copies a[rows, depth] into panels of kTileRows rows, in which the depth comes first, and makes
// `row_offsets` point there.
template <typename T>
HLOD_INLINE void PackRows(const T* a, int64_t* row_offsets, const int64_t* depth_offsets,
                          int64_t rows, int64_t depth, T* panels) {
  for (int64_t first = 0; first < depth; first += 8) {
    const int64_t last = std::min(first + 8, depth);
    for (int64_t i = 0; i < rows; i += kTileRows) {
      const int64_t count = std::min<int64_t>(kTileRows, rows - i);
      bool adjacent = count == kTileRows;
      for (int r = 1; adjacent && r < kTileRows; ++r)
        adjacent = row_offsets[i + r] == row_offsets[i] + r;
      for (int64_t k = first; k < last; ++k) {
        T* to = panels + i * depth + k * kTileRows;
        if (adjacent) {
          __builtin_prefetch(a + depth_offsets[std::min(k + kRowsAhead, depth - 1)] +
                             row_offsets[i]);
          std::memcpy(to, a + depth_offsets[k] + row_offsets[i], kTileRows * sizeof(T));
        } else {
#pragma clang loop unroll(disable) vectorize(disable)
          for (int64_t r = 0; r < count; ++r) to[r] = a[depth_offsets[k] + row_offsets[i + r]];
        }
      }
    }
  }
  for (int64_t i = 0; i < rows; ++i)
    row_offsets[i] = i / kTileRows * kTileRows * depth + i % kTileRows;
}

// The offsets of positions `first` to `first + count` along some axes.
void FillOffsets(absl::Span<const Axis> axes, int64_t first, int64_t count, int64_t* offsets) {
  for (const int64_t end = first + count; first < end;) {
    int64_t offset = 0;
    int64_t rest = first;
    for (size_t i = axes.size() - 1; i > 0; rest /= axes[i--].size)
      offset += rest % axes[i].size * axes[i].stride;
    offset += rest * axes[0].stride;
    const int64_t run = axes.size() == 1
                            ? count
                            : std::min(end - first, axes.back().size - first % axes.back().size);
    for (int64_t i = 0; i < run; ++i, offset += axes.back().stride) *offsets++ = offset;
    first += run;
  }
}

constexpr auto kPackedDepthOffsets = [] {
  std::array<int64_t, kMaxDepth> offsets{};
  for (int64_t k = 0; k < kMaxDepth; ++k) offsets[k] = k * kTileRows;
  return offsets;
}();

// The largest multiple of `grain`, up to about `most`, that cuts `size` into nearly equal steps.
int64_t EvenStep(int64_t size, int64_t most, int64_t grain) {
  return CeilDiv(CeilDiv(size, CeilDiv(size, most)), grain) * grain;
}

// The bytes of a row of a register tile.
constexpr int64_t PanelBytes(Isa isa) {
  return isa.Has(Isa::kAvx512) ? 4 * 64 : 2 * (isa.Has(Isa::kAvx2) ? 32 : 16);
}

// A tile loads whole vectors from the rows of b, so it can use b as it lies only if they are there.
bool FillsPanels(const RightOperand& b, int64_t panel_columns) {
  return b.column_stride == 1 && b.columns % panel_columns == 0;
}

// With its rows far apart, a panel takes a cache line or a page for each, and is evicted early.
bool IsSpread(const RightOperand& b, int64_t element_bytes) {
  return b.depth_stride * element_bytes > 128;
}

int64_t PackedBytes(const RightOperand& b, int64_t panel_columns, int64_t element_bytes) {
  return CeilDiv(b.columns, panel_columns) * panel_columns * b.depth * element_bytes;
}

// Hands out the panels of b, each kWidth columns wide, from one of three places: where b lies, a
// block of kBlockBytes a row that is packed as its turn comes, or a packed copy of all of b that is
// kept for later products.
template <typename T, int64_t kWidth>
class Panels {
 public:
  struct Panel {
    const T* first;
    int64_t stride;
  };

  HLOD_INLINE explicit Panels(const Gemm& gemm) : gemm_(gemm) {
    const RightOperand b = {gemm.depth, gemm.columns, gemm.b_depth_stride, gemm.b_column_stride};
    const bool is_read_often = gemm.rows > 4 * kTileRows;
    const bool is_awkward = !FillsPanels(b, kWidth);
    is_kept_ = (is_awkward || IsSpread(b, sizeof(T))) &&
               PackedBytes(b, kWidth, sizeof(T)) <= gemm.kept.bytes;
    is_packed_ = is_kept_ || is_awkward || (IsSpread(b, sizeof(T)) && is_read_often);
    if (!is_kept_) return;
    const KeptLabel label = {static_cast<int64_t>(gemm.kept.version),
                             reinterpret_cast<int64_t>(gemm.b), gemm.columns};
    was_kept_ = std::exchange(*gemm.kept.label, label) == label;
  }

  // The panel at row `k` and column `j`. They must be asked for in order, once for each block of
  // the rows of a.
  HLOD_INLINE Panel At(int64_t k, int64_t depth, int64_t j, bool is_first_row_block) const {
    const T* source =
        static_cast<const T*>(gemm_.b) + k * gemm_.b_depth_stride + j * gemm_.b_column_stride;
    if (!is_packed_) return {source, gemm_.b_depth_stride};
    const int64_t within_block = j % kBlockColumns;
    T* block = reinterpret_cast<T*>(ThreadBlocks().b);
    if (is_kept_) {
      const int64_t padded_columns = CeilDiv(gemm_.columns, kWidth) * kWidth;
      block =
          reinterpret_cast<T*>(gemm_.kept.memory) + k * padded_columns + (j - within_block) * depth;
    }
    const bool stays_packed = is_kept_ || gemm_.columns <= kBlockColumns;
    if (within_block == 0 && !was_kept_ && (is_first_row_block || !stays_packed)) {
      PackColumns<T, kWidth>(source, gemm_.b_depth_stride, gemm_.b_column_stride, depth,
                             std::min(kBlockColumns, gemm_.columns - j), block);
    }
    return {block + within_block * depth, kWidth};
  }

 private:
  static constexpr int64_t kBlockColumns = kBlockBytes / sizeof(T);

  const Gemm& gemm_;
  bool is_packed_;
  bool is_kept_;
  bool was_kept_ = false;
};

// For each block of the depth, each block of the rows of a meets each panel of b:
//
//           depth              panels
//        +----+----+        +--+--+--+
//   rows |####|    |    x   |##|  |  | depth
//        +----+----+        +--+--+--+
//        |    |    |        |  |  |  |
//        +----+----+        +--+--+--+
template <typename T, int kBytes, int kVectors>
HLOD_INLINE void Multiply(const Gemm& gemm) {
  constexpr int64_t kWidth = int64_t{kVectors} * kBytes / sizeof(T);
  const ScopedFloatMode mode(ScopedFloatMode::kFlushSubnormals);
  const T* a = static_cast<const T*>(gemm.a);
  T* packed_a = reinterpret_cast<T*>(ThreadBlocks().a);
  const bool packs_a = gemm.a_depth.back().stride * sizeof(T) > 256;  // As for IsSpread.
  const Panels<T, kWidth> panels(gemm);
  const int64_t depth_step = EvenStep(gemm.depth, kMaxDepth, 8);
  const int64_t row_step = EvenStep(gemm.rows, kBlockRows, kTileRows);
  int64_t row_offsets[kBlockRows];
  int64_t depth_offsets[kMaxDepth];

  for (int64_t k = 0; k < gemm.depth; k += depth_step) {
    const int64_t depth = std::min(depth_step, gemm.depth - k);
    FillOffsets(gemm.a_depth, gemm.first_depth + k, depth, depth_offsets);
    for (int64_t i = 0; i < gemm.rows; i += row_step) {
      const int64_t rows = std::min(row_step, gemm.rows - i);
      FillOffsets(gemm.a_rows, gemm.first_row + i, rows, row_offsets);
      if (packs_a) PackRows(a, row_offsets, depth_offsets, rows, depth, packed_a);
      for (int64_t j = 0; j < gemm.columns; j += kWidth) {
        const auto panel = panels.At(k, depth, j, i == 0);
        MultiplyPanel<T, kBytes, kVectors>({
            .rows = rows,
            .columns = std::min(kWidth, gemm.columns - j),
            .depth = depth,
            .a = packs_a ? packed_a : a,
            .row_offsets = row_offsets,
            .depth_offsets = packs_a ? kPackedDepthOffsets.data() : depth_offsets,
            .b = panel.first,
            .b_stride = panel.stride,
            .c = static_cast<T*>(gemm.c) + i * gemm.c_row_stride + j,
            .c_stride = gemm.c_row_stride,
            .accumulate = k > 0,
        });
      }
    }
  }
}

template <typename T>
void MultiplyBaseline(const Gemm& gemm) {
  Multiply<T, 16, PanelBytes(kBaselineIsa) / 16>(gemm);
}

template <typename T>
[[HLOD_AVX2]] void MultiplyAvx2(const Gemm& gemm) {
  Multiply<T, 32, PanelBytes(kAvx2Isa) / 32>(gemm);
}

template <typename T>
[[HLOD_AVX512]] void MultiplyAvx512(const Gemm& gemm) {
  Multiply<T, 64, PanelBytes(kAvx512Isa) / 64>(gemm);
}

// Once every side is long, OpenBLAS's deeper blocking is faster.
template <GemmFunction kOwn>
void MultiplyFloats(const Gemm& g) {
  constexpr int64_t kMinSide = 512;
  const int64_t a_row = g.a_rows[0].stride;
  const int64_t a_depth = g.a_depth[0].stride;
  const bool plain = g.a_rows.size() == 1 && g.a_depth.size() == 1 &&
                     (a_depth == 1 ? a_row >= g.depth : a_row == 1 && a_depth >= g.rows) &&
                     (g.b_column_stride == 1 || g.b_depth_stride == 1);
  if (!plain || g.is_pinned || std::min({g.rows, g.columns, g.depth}) < kMinSide) return kOwn(g);
  const int64_t a_stride = std::max(a_row, a_depth);
  const int64_t b_stride = std::max(g.b_depth_stride, g.b_column_stride);
  if (std::max({a_stride, b_stride, g.c_row_stride, g.rows, g.columns}) > INT32_MAX ||
      !lapack::LoadOpenBlas().ok())
    return kOwn(g);
  const ScopedFloatMode mode(ScopedFloatMode::kFlushSubnormals);
  // BLAS is column-major, so it works out the transpose: b' * a'.
  static const lapack::Fortran<float> kGemm("gemm");
  auto size = [](int64_t value) { return static_cast<int>(value); };
  kGemm(g.b_column_stride == 1 ? 'N' : 'T', a_depth == 1 ? 'N' : 'T', size(g.columns), size(g.rows),
        size(g.depth), 1.0F, g.b, size(b_stride),
        static_cast<const float*>(g.a) + g.first_row * a_row, size(a_stride), 0.0F, g.c,
        size(g.c_row_stride));
}

// Adding one block of the depth after another to c drifts once there are thousands. So a deeper
// product is taken in slabs, each summed on its own: about the square root of that many slabs, of
// as many blocks.
template <typename T, GemmFunction kMultiply, GemmFunction kMultiplyShallow = kMultiply>
void MultiplyInSlabs(const Gemm& whole) {
  constexpr int64_t kBlockColumns = kBlockBytes / sizeof(T);
  const int64_t blocks = CeilDiv(whole.depth, kMaxDepth);
  if (blocks <= kMaxBlocksInOneSum) return kMultiplyShallow(whole);
  const int64_t slab_depth = kMaxDepth * static_cast<int64_t>(std::ceil(std::sqrt(blocks)));
  T* partial = reinterpret_cast<T*>(ThreadBlocks().c);
  Gemm slab = whole;
  slab.c = partial;
  slab.c_row_stride = kBlockColumns;
  slab.kept = {};
  auto add_slab = [&](int64_t k, int64_t i, int64_t j) {
    slab.first_row = whole.first_row + i;
    slab.first_depth = k;
    slab.rows = std::min(kBlockRows, whole.rows - i);
    slab.columns = std::min(kBlockColumns, whole.columns - j);
    slab.depth = std::min(slab_depth, whole.depth - k);
    slab.b = static_cast<const T*>(whole.b) + k * whole.b_depth_stride + j * whole.b_column_stride;
    kMultiply(slab);
    for (int64_t row = 0; row < slab.rows; ++row) {
      const T* from = partial + row * kBlockColumns;
      T* to = static_cast<T*>(whole.c) + (i + row) * whole.c_row_stride + j;
      for (int64_t n = 0; n < slab.columns; ++n) to[n] = k > 0 ? to[n] + from[n] : from[n];
    }
  };
  for (int64_t k = 0; k < whole.depth; k += slab_depth) {
    for (int64_t i = 0; i < whole.rows; i += kBlockRows) {
      for (int64_t j = 0; j < whole.columns; j += kBlockColumns) add_slab(k, i, j);
    }
  }
}

template <typename T, GemmFunction kOwn>
GemmFunction WithSpecialCases() {
  if constexpr (std::is_integral_v<T>) {
    return kOwn;
  } else if constexpr (std::is_same_v<T, float> && kOwn != MultiplyBaseline<float>) {
    return MultiplyInSlabs<T, kOwn, MultiplyFloats<kOwn>>;
  } else {
    return MultiplyInSlabs<T, kOwn>;
  }
}

template <typename T>
GemmFunction ForIsa(Isa isa) {
  if (isa.Has(Isa::kAvx512)) return WithSpecialCases<T, MultiplyAvx512<T>>();
  return isa.Has(Isa::kAvx2) ? WithSpecialCases<T, MultiplyAvx2<T>>()
                             : WithSpecialCases<T, MultiplyBaseline<T>>();
}

}  // namespace

int64_t BytesWorthKeeping(ElementType type, Isa isa, const RightOperand& b) {
  const int64_t panel_columns = PanelBytes(isa) / ByteWidth(type);
  if (FillsPanels(b, panel_columns) && !IsSpread(b, ByteWidth(type))) return 0;
  return CeilDiv(PackedBytes(b, panel_columns, ByteWidth(type)), 64) * 64;
}

GemmFunction GemmFor(ElementType type, Isa isa) {
  if (type == ElementType::kF32) return ForIsa<float>(isa);
  if (type == ElementType::kF64) return ForIsa<double>(isa);
  return type == ElementType::kS32 ? ForIsa<uint32_t>(isa) : ForIsa<uint64_t>(isa);
}

}  // namespace hlod::cpu
