// The innermost loop of a matrix product: a few rows times a few vectors of columns, in registers.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_GEMM_TILE_H_
#define HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_GEMM_TILE_H_

#include <immintrin.h>

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "backends/cpu/runtime/routines/gemm.h"
#include "backends/cpu/runtime/routines/vectors.h"

namespace hlod::cpu {

// Each of these adds the products of an element of a and a vector of b to a vector of sums.
struct PlainTerms {
  template <typename T, typename V>
  HLOD_INLINE static void Add(T a, const V& b, V& sums) {
    sums += a * b;
  }
};

// An element holds two s16, which are neighbours along the depth.
struct IntegerPairs {
  static void Add(uint32_t a, const Vector<uint32_t, 16>& b, Vector<uint32_t, 16>& sums) {
    sums += Vector<uint32_t, 16>(_mm_madd_epi16(_mm_set1_epi32(static_cast<int>(a)), __m128i(b)));
  }
  [[HLOD_AVX2]] static void Add(uint32_t a, const Vector<uint32_t, 32>& b,
                                Vector<uint32_t, 32>& sums) {
    sums +=
        Vector<uint32_t, 32>(_mm256_madd_epi16(_mm256_set1_epi32(static_cast<int>(a)), __m256i(b)));
  }
  [[HLOD_AVX512]] static void Add(uint32_t a, const Vector<uint32_t, 64>& b,
                                  Vector<uint32_t, 64>& sums) {
    sums +=
        Vector<uint32_t, 64>(_mm512_madd_epi16(_mm512_set1_epi32(static_cast<int>(a)), __m512i(b)));
  }
};

struct VnniPairs {
  [[HLOD_VNNI]] static void Add(uint32_t a, const Vector<uint32_t, 64>& b,
                                Vector<uint32_t, 64>& sums) {
    sums = Vector<uint32_t, 64>(
        _mm512_dpwssd_epi32(__m512i(sums), __m512i(b), _mm512_set1_epi32(static_cast<int>(a))));
  }
};

// An element holds two bf16.
struct Bf16Pairs {
  [[HLOD_BF16]] static void Add(float a, const Vector<float, 64>& b, Vector<float, 64>& sums) {
    sums = _mm512_dpbf16_ps(sums, __m512bh(b), __m512bh(_mm512_set1_ps(a)));
  }
};

// Asks the cache for a region a few lines at a time, while the tiles compute.
class Prefetcher {
 public:
  Prefetcher() = default;

  // Spreads the requests over that many iterations of the tiles' loop.
  Prefetcher(const Region& region, int64_t iterations) : rest_(region) {
    const int64_t steps = region.rows * ((region.row_bytes + kStepBytes - 1) / kStepBytes);
    interval_ = std::max(iterations / (steps + 1), kMinInterval);
  }

  // Returns how many of the `left` iterations to do before the next step.
  HLOD_INLINE int64_t Step(int64_t left) {
    if (rest_.rows == 0) return left;
    const int64_t end = std::min(done_ + kStepBytes, rest_.row_bytes);
#pragma nounroll
    for (; done_ < end; done_ += 64) __builtin_prefetch(rest_.first + done_, 0, 2);
    if (done_ >= rest_.row_bytes) {
      done_ = 0;
      rest_.first += rest_.stride;
      --rest_.rows;
    }
    return std::min(left, interval_);
  }

 private:
  // A core has only about ten requests under way at once.
  static constexpr int64_t kStepBytes = 512;
  static constexpr int64_t kMinInterval = 8;

  Region rest_;
  int64_t done_ = 0;  // Bytes of its first row.
  int64_t interval_ = 0;
};

template <typename T>
struct Tile {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const T* a;
  const int64_t* row_offsets;  // a[i, k] is at row_offsets[i] + depth_offsets[k].
  const int64_t* depth_offsets;
  const T* b;  // Whole vectors can be read from each row, unless IsMasked.
  int64_t b_stride;
  T* c;
  int64_t c_stride;
  bool accumulate;
  Prefetcher* prefetcher = nullptr;

  // If set, the first tile packs b here while it multiplies, and the others read this.
  T* copy_of_b = nullptr;
};

// Whether a tile of that many vectors reads only its own columns of b.
constexpr bool IsMasked(int vector_bytes, int vectors) { return vector_bytes > 16 && vectors == 1; }

// For a tile that lacks some rows or columns.
template <typename T, int kBytes, int kRows, int kVectors>
HLOD_INLINE void StorePart(const Vector<T, kBytes> (&sums)[kRows][kVectors], const Tile<T>& tile) {
  constexpr int64_t kLanes = kBytes / sizeof(T);
  if constexpr (kBytes == 64) {
#pragma unroll
    for (int j = 0; j < kVectors; ++j) {
      const Prefix<kBytes> columns((tile.columns - j * kLanes) * int64_t{sizeof(T)});
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        if (i >= tile.rows) continue;
        T* c = tile.c + i * tile.c_stride + j * kLanes;
        Vector<T, kBytes> sum = sums[i][j];
        if (tile.accumulate) {
          columns.Load(c, sum);
          sum += sums[i][j];
        }
        columns.Store(sum, c);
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

// Rows beyond the tile's repeat its last one, and are not stored.
template <typename T, typename Terms, int kBytes, int kRows, int kVectors, bool kCopies>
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
  [[maybe_unused]] T* copy = tile.copy_of_b;
  [[maybe_unused]] const int64_t row_bytes = tile.columns * sizeof(T);
  const int64_t* offset = tile.depth_offsets;
  for (int64_t left = tile.depth; left > 0;) {
    const int64_t terms = tile.prefetcher != nullptr ? tile.prefetcher->Step(left) : left;
    left -= terms;
    const int64_t* const end = offset + terms;
#pragma nounroll  // Unrolled, it spills.
    do {
      const int64_t at = *offset;
      V columns[kVectors];
#pragma unroll
      for (int j = 0; j < kVectors; ++j) {
        if constexpr (IsMasked(kBytes, kVectors)) {
          Prefix<kBytes>(row_bytes).Load(b, columns[j]);
        } else {
          columns[j] = At<kBytes>(b + j * kLanes).value;
        }
      }
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
#pragma unroll
        for (int j = 0; j < kVectors; ++j) Terms::Add(rows[i][at], columns[j], sums[i][j]);
      }
      if constexpr (kCopies) {
#pragma unroll
        for (int j = 0; j < kVectors; ++j, copy += kLanes) At<kBytes>(copy).value = columns[j];
      }
      b += tile.b_stride;
    } while (++offset != end);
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
  StorePart<T, kBytes>(sums, tile);
}

// A tile is a function of its own, so that its loop has all the registers.
template <typename T, typename Terms, int kRows, int kVectors, bool kCopies = false>
[[gnu::noinline]] void MultiplyTileIn(std::integral_constant<int, 16>, const Tile<T>& tile) {
  MultiplyTile<T, Terms, 16, kRows, kVectors, kCopies>(tile);
}

template <typename T, typename Terms, int kRows, int kVectors, bool kCopies = false>
[[gnu::noinline, HLOD_AVX2]] void MultiplyTileIn(std::integral_constant<int, 32>,
                                                 const Tile<T>& tile) {
  MultiplyTile<T, Terms, 32, kRows, kVectors, kCopies>(tile);
}

template <typename T, typename Terms, int kRows, int kVectors, bool kCopies = false>
  requires std::same_as<Terms, VnniPairs>
[[gnu::noinline, HLOD_VNNI]] void MultiplyTileIn(std::integral_constant<int, 64>,
                                                 const Tile<T>& tile) {
  MultiplyTile<T, Terms, 64, kRows, kVectors, kCopies>(tile);
}

template <typename T, typename Terms, int kRows, int kVectors, bool kCopies = false>
  requires std::same_as<Terms, Bf16Pairs>
[[gnu::noinline, HLOD_BF16]] void MultiplyTileIn(std::integral_constant<int, 64>,
                                                 const Tile<T>& tile) {
  MultiplyTile<T, Terms, 64, kRows, kVectors, kCopies>(tile);
}

template <typename T, typename Terms, int kRows, int kVectors, bool kCopies = false>
[[gnu::noinline, HLOD_AVX512]] void MultiplyTileIn(std::integral_constant<int, 64>,
                                                   const Tile<T>& tile) {
  MultiplyTile<T, Terms, 64, kRows, kVectors, kCopies>(tile);
}

// Goes down the rows of `tile`, which may be many.
template <typename T, int kBytes, int kVectors, typename Terms = PlainTerms>
HLOD_INLINE void MultiplyPanel(Tile<T> tile) {
  if constexpr (kVectors > 1) {
    if (tile.columns * sizeof(T) <= kVectors / 2 * kBytes) {
      return MultiplyPanel<T, kBytes, kVectors / 2, Terms>(tile);
    }
  }
  constexpr std::integral_constant<int, kBytes> kRegisters;
  for (int64_t left = tile.rows; left > 0; left -= kTileRows) {
    tile.rows = std::min<int64_t>(left, kTileRows);
    if (tile.copy_of_b != nullptr) {
      MultiplyTileIn<T, Terms, kTileRows, kVectors, true>(kRegisters, tile);
      tile.b = std::exchange(tile.copy_of_b, nullptr);
      tile.b_stride = kVectors * kBytes / sizeof(T);
    } else if (left > 4) {
      MultiplyTileIn<T, Terms, kTileRows, kVectors>(kRegisters, tile);
    } else if (left > 2) {
      MultiplyTileIn<T, Terms, 4, kVectors>(kRegisters, tile);
    } else {
      MultiplyTileIn<T, Terms, 2, kVectors>(kRegisters, tile);
    }
    tile.row_offsets += kTileRows;
    tile.c += kTileRows * tile.c_stride;
  }
}

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_GEMM_TILE_H_
