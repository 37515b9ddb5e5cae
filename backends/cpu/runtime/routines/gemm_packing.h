// Copies the operands of a matrix product into the order in which its tiles read them.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_GEMM_PACKING_H_
#define HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_GEMM_PACKING_H_

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "backends/cpu/runtime/routines/gemm_tile.h"
#include "backends/cpu/runtime/routines/squares.h"
#include "backends/cpu/runtime/routines/vectors.h"

namespace hlod::cpu {

inline constexpr int64_t kRowsAhead =
    8;  // Packing jumps from row to row, which no hardware foresees.

// Copies b[depth, columns] into panels of kWidth columns. What pads the last one is never stored.
template <typename T, int64_t kWidth>
HLOD_INLINE void PackColumns(const T* b, int64_t row_stride, int64_t column_stride, int64_t depth,
                             int64_t columns, T* panels) {
  constexpr int64_t kSide = kSquareSide<T>;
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

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_GEMM_PACKING_H_
