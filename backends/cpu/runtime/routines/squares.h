// Transposes a small matrix in registers, a square at a time.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_SQUARES_H_
#define HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_SQUARES_H_

#include <algorithm>
#include <cstdint>
#include <utility>

#include "backends/cpu/runtime/routines/vectors.h"

namespace hlod::cpu {

// A row of a square is 32 bytes.
template <typename T>
inline constexpr int kSquareSide = 32 / sizeof(T);

// Within each 16 bytes, takes the elements of the low or the high halves of x and y in turn.
constexpr int InterleavedLane(int lane, int side, bool high) {
  const int half = side / 2;
  return lane / half * half + lane % half / 2 + (high ? half / 2 : 0) + lane % 2 * side;
}

// Row i and row i + half share a register, so no shuffle has to cross its middle. Then log2(half)
// rounds of a perfect shuffle of the registers leave a column in each.
template <typename T, int... kLanes>
HLOD_INLINE void TransposeSquare(const T* from, int64_t from_stride, T* to, int64_t to_stride,
                                 std::integer_sequence<int, kLanes...>) {
  constexpr int kSide = kSquareSide<T>;
  constexpr int kHalf = kSide / 2;
#pragma unroll
  for (int first = 0; first < kSide; first += kHalf) {
    Vector<T, 32> rows[kHalf];
#pragma unroll
    for (int i = 0; i < kHalf; ++i) {
      rows[i] = __builtin_shufflevector(At<16>(from + i * from_stride + first).value,
                                        At<16>(from + (i + kHalf) * from_stride + first).value,
                                        kLanes...);
    }
#pragma unroll
    for (int mixed = 1; mixed < kHalf; mixed *= 2) {
      Vector<T, 32> next[kHalf];
#pragma unroll
      for (int i = 0; i < kHalf; i += 2) {
        const Vector<T, 32> x = rows[i / 2];
        const Vector<T, 32> y = rows[(i + kHalf) / 2];
        next[i] = __builtin_shufflevector(x, y, InterleavedLane(kLanes, kSide, false)...);
        next[i + 1] = __builtin_shufflevector(x, y, InterleavedLane(kLanes, kSide, true)...);
      }
#pragma unroll
      for (int i = 0; i < kHalf; ++i) rows[i] = next[i];
    }
#pragma unroll
    for (int i = 0; i < kHalf; ++i) At<32>(to + (first + i) * to_stride).value = rows[i];
  }
}

template <typename T>
HLOD_INLINE void TransposeSquare(const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  TransposeSquare(from, from_stride, to, to_stride,
                  std::make_integer_sequence<int, kSquareSide<T>>());
}

// to[j][i] = from[i][j]. The last square of a row or a column overlaps the one before it.
template <typename T>
HLOD_INLINE void TransposeMatrix(const T* from, int64_t from_stride, int64_t rows, int64_t columns,
                                 T* to, int64_t to_stride) {
  constexpr int kSide = kSquareSide<T>;
  if (std::min(rows, columns) < kSide) {
    for (int64_t i = 0; i < rows; ++i) {
#pragma clang loop unroll(disable) vectorize(disable)
      for (int64_t j = 0; j < columns; ++j) to[j * to_stride + i] = from[i * from_stride + j];
    }
    return;
  }
  for (int64_t column = 0; column < columns; column += kSide) {
    const int64_t j = std::min(column, columns - kSide);
#pragma nounroll
    for (int64_t row = 0; row < rows; row += kSide) {
      const int64_t i = std::min(row, rows - kSide);
      TransposeSquare(from + i * from_stride + j, from_stride, to + j * to_stride + i, to_stride);
    }
  }
}

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_SQUARES_H_
