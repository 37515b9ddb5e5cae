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
#include "backends/cpu/runtime/routines/gemm_packing.h"
#include "backends/cpu/runtime/routines/gemm_tile.h"
#include "backends/cpu/runtime/routines/vectors.h"
#include "compiler/hlo/float_format.h"
#include "compiler/hlo/shape.h"

namespace hlod::cpu {
namespace {

constexpr int64_t kBlockRows = 32 * kTileRows;  // Of more than kFewRows.
constexpr int64_t kMaxBlocksInOneSum = 256;

struct alignas(64) PackedBlocks {
  char a[kFewRows * kMaxDepth * 8 + 64];
  char b[kBlockBytes * kMaxDepth];
  char c[kBlockRows * kBlockBytes];  // For MultiplyInSlabs.
};

PackedBlocks& ThreadBlocks() {
  thread_local const auto kBlocks = std::make_unique_for_overwrite<PackedBlocks>();
  return *kBlocks;
}

constexpr auto kPackedDepthOffsets = [] {
  std::array<int64_t, kMaxDepth> offsets{};
  for (int64_t k = 0; k < kMaxDepth; ++k) offsets[k] = k * kTileRows;
  return offsets;
}();

// The largest multiple of `grain`, up to about `most`, that cuts `size` into nearly equal steps.
int64_t EvenStep(int64_t size, int64_t most, int64_t grain) {
  return CeilDiv(size <= most ? size : CeilDiv(size, CeilDiv(size, most)), grain) * grain;
}

struct PanelShape {
  constexpr int64_t bytes() const { return int64_t{vector_bytes} * vectors; }

  int vector_bytes;
  int vectors;
};

// A row of a register tile.
constexpr PanelShape PanelOf(Isa isa) {
  if (isa.Has(Isa::kAvx512)) return {64, 4};
  return {isa.Has(Isa::kAvx2) ? 32 : 16, 2};
}

// A tile loads whole vectors from the rows of b, so it can use b as it lies only if they are there.
bool IsReadableInPlace(const RightOperand& b, int64_t element_bytes, PanelShape panel) {
  const int64_t row_bytes = b.columns * element_bytes;
  const bool is_masked = row_bytes <= panel.vector_bytes && IsMasked(panel.vector_bytes, 1);
  return b.column_stride == 1 && (is_masked || row_bytes % panel.bytes() == 0);
}

// With its rows far apart, a panel takes a cache line or a page for each, and is evicted early.
bool IsSpread(const RightOperand& b, int64_t element_bytes) {
  return b.depth_stride * element_bytes > 128;
}

int64_t PackedBytes(const RightOperand& b, int64_t panel_columns, int64_t element_bytes) {
  return CeilDiv(b.columns, panel_columns) * panel_columns * b.depth * element_bytes;
}

// How many times as wide, and as much shallower, the blocks of b are. With very few rows the time
// goes into reading b, which is fastest in long runs. Otherwise a panel should fit the L1 cache, as
// long as c, which is then visited more often, fits L2. A kept copy must suit any number of rows.
int64_t WideningFor(const Gemm& gemm, int64_t element_bytes, int64_t panel_bytes) {
  constexpr int64_t kMostWidening = 4;
  constexpr int64_t kMaxPanelBytes = 32 << 10;
  constexpr int64_t kMaxResultBytes = 1 << 20;
  if (gemm.is_pinned || gemm.depth > kMaxBlocksInOneSum * kMaxDepth / kMostWidening) return 1;
  const int64_t row_bytes = gemm.columns * element_bytes;
  const int64_t to_fit = CeilDiv(kMaxDepth * panel_bytes, kMaxPanelBytes);
  if (gemm.kept.bytes > 0) return to_fit;
  if (gemm.rows <= kVeryFewRows && gemm.b_column_stride == 1 && row_bytes > kBlockBytes)
    return row_bytes > 2 * kBlockBytes ? kMostWidening : 2;
  return gemm.rows > 4 * kTileRows && gemm.rows * row_bytes <= kMaxResultBytes ? to_fit : 1;
}

// Hands out the panels of b, each kWidth columns wide, from one of four places: where b lies, a
// panel that is packed as its turn comes and so never leaves L1, a block of panels that are packed
// together, or a packed copy of all of b that is kept for later products.
template <typename T, PanelShape kPanel>
class Panels {
 public:
  static constexpr int64_t kWidth = kPanel.bytes() / sizeof(T);

  struct Panel {
    const T* first;
    int64_t stride;
    T* copy = nullptr;  // See Tile.
  };

  HLOD_INLINE Panels(const Gemm& gemm, int64_t block_columns)
      : gemm_(gemm), block_columns_(block_columns) {
    const RightOperand b = {gemm.depth, gemm.columns, gemm.b_depth_stride, gemm.b_column_stride};
    const bool is_read_often = gemm.rows > 4 * kTileRows;
    const bool is_awkward = !IsReadableInPlace(b, sizeof(T), kPanel);
    is_kept_ = (is_awkward || IsSpread(b, sizeof(T))) &&
               PackedBytes(b, kWidth, sizeof(T)) <= gemm.kept.bytes;
    is_packed_ = is_kept_ || is_awkward || (IsSpread(b, sizeof(T)) && is_read_often);
    if (!is_kept_) return;
    const KeptLabel label = {static_cast<int64_t>(gemm.kept.version),
                             reinterpret_cast<int64_t>(gemm.b), gemm.columns};
    was_kept_ = std::exchange(*gemm.kept.label, label) == label;
  }

  // Whether b is still to be read, and so large that it may not be in the cache.
  bool is_cold() const {
    return !was_kept_ && gemm_.depth * gemm_.columns * sizeof(T) > kMaxDepth * kBlockBytes;
  }

  // The panel at row `k` and column `j`. They must be asked for in order, once for each block of
  // the rows of a.
  HLOD_INLINE Panel At(int64_t k, int64_t depth, int64_t j, bool is_first_row_block) const {
    const T* source =
        static_cast<const T*>(gemm_.b) + k * gemm_.b_depth_stride + j * gemm_.b_column_stride;
    if (!is_packed_) return {source, gemm_.b_depth_stride};
    T* block = reinterpret_cast<T*>(ThreadBlocks().b);
    if (!is_kept_ && gemm_.rows <= kFewRows) {
      if (gemm_.b_column_stride == 1 && j + kWidth <= gemm_.columns)
        return {source, gemm_.b_depth_stride, block};
      PackColumns<T, kWidth>(source, gemm_.b_depth_stride, gemm_.b_column_stride, depth,
                             std::min(kWidth, gemm_.columns - j), block);
      return {block, kWidth};
    }
    const int64_t within_block = j % block_columns_;
    if (is_kept_) {
      const int64_t padded_columns = CeilDiv(gemm_.columns, kWidth) * kWidth;
      block =
          reinterpret_cast<T*>(gemm_.kept.memory) + k * padded_columns + (j - within_block) * depth;
    }
    const bool stays_packed = is_kept_ || gemm_.columns <= block_columns_;
    if (within_block == 0 && !was_kept_ && (is_first_row_block || !stays_packed)) {
      PackColumns<T, kWidth>(source, gemm_.b_depth_stride, gemm_.b_column_stride, depth,
                             std::min(block_columns_, gemm_.columns - j), block);
    }
    return {block + within_block * depth, kWidth};
  }

 private:
  const Gemm& gemm_;
  int64_t block_columns_;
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
template <typename T, PanelShape kPanel, typename Terms>
HLOD_INLINE void Multiply(const Gemm& gemm) {
  const int64_t widening = WideningFor(gemm, sizeof(T), kPanel.bytes());
  const int64_t block_columns = widening * kBlockBytes / int64_t{sizeof(T)};
  constexpr int64_t kWidth = kPanel.bytes() / sizeof(T);
  const ScopedFloatMode mode(ScopedFloatMode::kFlushSubnormals);
  const T* a = static_cast<const T*>(gemm.a);
  T* packed_a = reinterpret_cast<T*>(ThreadBlocks().a);
  const bool packs_a = gemm.a_depth.back().stride * sizeof(T) > 256;  // As for IsSpread.
  const Panels<T, kPanel> panels(gemm, block_columns);
  const int64_t depth_step = EvenStep(gemm.depth, kMaxDepth / widening, 8);
  const int64_t row_step =
      gemm.rows <= kFewRows ? gemm.rows : EvenStep(gemm.rows, kBlockRows, kTileRows);
  int64_t row_offsets[kFewRows];
  int64_t depth_offsets[kMaxDepth];
  Prefetcher prefetcher;
  const RightOperand b = {gemm.depth, gemm.columns, gemm.b_depth_stride, gemm.b_column_stride};
  // What is read for the first time after the block of b at (k, j), with the rows from i on.
  auto next_block = [&](int64_t k, int64_t i, int64_t j) -> Region {
    if (j + block_columns < gemm.columns) {
      if (i > 0 || !panels.is_cold()) return {};
      return BlockOf(gemm.b, sizeof(T), b, k, depth_step, j + block_columns, block_columns);
    }
    if (i + row_step < gemm.rows) return {};
    if (k + depth_step >= gemm.depth) return gemm.next;
    if (!panels.is_cold()) return {};
    return BlockOf(gemm.b, sizeof(T), b, k + depth_step, depth_step, 0, block_columns);
  };

  for (int64_t k = 0; k < gemm.depth; k += depth_step) {
    const int64_t depth = std::min(depth_step, gemm.depth - k);
    FillOffsets(gemm.a_depth, gemm.first_depth + k, depth, depth_offsets);
    for (int64_t i = 0; i < gemm.rows; i += row_step) {
      const int64_t rows = std::min(row_step, gemm.rows - i);
      FillOffsets(gemm.a_rows, gemm.first_row + i, rows, row_offsets);
      if (packs_a) PackRows(a, row_offsets, depth_offsets, rows, depth, packed_a);
      for (int64_t j = 0; j < gemm.columns; j += kWidth) {
        const auto panel = panels.At(k, depth, j, i == 0);
        if (j % block_columns == 0) {
          const int64_t tiles =
              CeilDiv(rows, kTileRows) * CeilDiv(std::min(block_columns, gemm.columns - j), kWidth);
          prefetcher = Prefetcher(next_block(k, i, j), tiles * depth);
        }
        MultiplyPanel<T, kPanel.vector_bytes, kPanel.vectors, Terms>({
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
            .accumulate = k > 0 || gemm.accumulates,
            .prefetcher = &prefetcher,
            .copy_of_b = panel.copy,
        });
      }
    }
  }
}

template <typename T, typename Terms = PlainTerms>
void MultiplyBaseline(const Gemm& gemm) {
  Multiply<T, PanelOf(kBaselineIsa), Terms>(gemm);
}

template <typename T, typename Terms = PlainTerms>
[[HLOD_AVX2]] void MultiplyAvx2(const Gemm& gemm) {
  Multiply<T, PanelOf(kAvx2Isa), Terms>(gemm);
}

template <typename T, typename Terms = PlainTerms>
[[HLOD_AVX512]] void MultiplyAvx512(const Gemm& gemm) {
  Multiply<T, PanelOf(kAvx512Isa), Terms>(gemm);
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
  if (!plain || g.is_pinned || g.accumulates || std::min({g.rows, g.columns, g.depth}) < kMinSide)
    return kOwn(g);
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

int64_t BytesWorthKeeping(ElementType type, Isa isa, const RightOperand& b) {
  const int64_t panel_columns = PanelOf(isa).bytes() / ByteWidth(type);
  if (IsReadableInPlace(b, ByteWidth(type), PanelOf(isa)) && !IsSpread(b, ByteWidth(type)))
    return 0;
  return CeilDiv(PackedBytes(b, panel_columns, ByteWidth(type)), 64) * 64;
}

Region BlockOf(const void* matrix, int64_t width, const RightOperand& b, int64_t k, int64_t depth,
               int64_t j, int64_t columns) {
  const char* first =
      static_cast<const char*>(matrix) + (k * b.depth_stride + j * b.column_stride) * width;
  depth = std::min(depth, b.depth - k);
  columns = std::min(columns, b.columns - j);
  if (b.column_stride == 1) return {first, depth, columns * width, b.depth_stride * width};
  if (b.depth_stride == 1) return {first, columns, depth * width, b.column_stride * width};
  return {};
}

double ValueOfByte(ElementType type, uint32_t byte) {
  if (IsFloat(type)) return DecodeFloat(type, byte);
  const int unused = 32 - BitWidth(type);
  if (IsSigned(type)) return static_cast<int32_t>(byte << unused) >> unused;
  return byte << unused >> unused;
}

GemmFunction GemmOfPairsFor(ElementType type, Isa isa) {
  const bool has_avx512 = isa.Has(Isa::kAvx512);
  if (type == ElementType::kBF16) {
    // A processor with AMX multiplies such pairs more slowly than f32.
    const bool pays = has_avx512 && HostIsa().Has(Isa::kBf16) && !HostIsa().Has(Isa::kAmx);
    return pays ? MultiplyAvx512<float, Bf16Pairs> : nullptr;
  }
  if (has_avx512 && HostIsa().Has(Isa::kVnni)) return MultiplyAvx512<uint32_t, VnniPairs>;
  if (has_avx512) return MultiplyAvx512<uint32_t, IntegerPairs>;
  return isa.Has(Isa::kAvx2) ? MultiplyAvx2<uint32_t, IntegerPairs>
                             : MultiplyBaseline<uint32_t, IntegerPairs>;
}

GemmFunction GemmFor(ElementType type, Isa isa) {
  if (type == ElementType::kF32) return ForIsa<float>(isa);
  if (type == ElementType::kF64) return ForIsa<double>(isa);
  return type == ElementType::kS32 ? ForIsa<uint32_t>(isa) : ForIsa<uint64_t>(isa);
}

}  // namespace hlod::cpu
