// A blocked matrix product on one thread. It needs no set-up and takes any strides.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_GEMM_H_
#define HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_GEMM_H_

#include <cstdint>

#include "absl/types/span.h"
#include "backends/cpu/runtime/isa.h"
#include "backends/cpu/runtime/routines/kept_operands.h"
#include "compiler/hlo/element_type.h"

namespace hlod::cpu {

// A register tile has this many rows, and at most this many columns.
inline constexpr int kTileRows = 6;
inline constexpr int64_t kMaxPanelColumns = 64;

// A panel of b (a register tile's columns, up to kMaxDepth deep) stays in L1 while the rows of a
// block of a stream past it from L2.
inline constexpr int64_t kMaxDepth = 256;
inline constexpr int64_t kBlockBytes = 512;  // Of a row of b that is packed at once.

// Up to this many rows are one such block, and pack each panel of b just as they need it.
inline constexpr int64_t kFewRows = 43 * kTileRows;

// With no more rows than this, the time goes into reading b, which is fastest in long runs.
inline constexpr int64_t kVeryFewRows = 11 * kTileRows;

// Strides count elements.
struct Axis {
  int64_t size;
  int64_t stride;
};

// The offsets of positions `first` to `first + count` along some axes.
void FillOffsets(absl::Span<const Axis> axes, int64_t first, int64_t count, int64_t* offsets);

// Equal runs of bytes in memory.
struct Region {
  const char* first = nullptr;
  int64_t rows = 0;
  int64_t row_bytes = 0;
  int64_t stride = 0;
};

// c[rows, columns] = a[first_row + rows, depth] * b[depth, columns]. No size is zero. The rows and
// the depth of `a` each count through some axes, the last one fastest.
struct Gemm {
  int64_t first_row;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const void* a;
  absl::Span<const Axis> a_rows;
  absl::Span<const Axis> a_depth;
  const void* b;
  int64_t b_depth_stride;
  int64_t b_column_stride;
  void* c;
  int64_t c_row_stride;

  // The product may start `first_depth` positions into the depth of `a`. `b` points there already.
  int64_t first_depth = 0;

  // Whether the order of the terms must depend on the depth alone, and not on the other sizes.
  bool is_pinned = false;

  // Whether the product is added to c. The depth must then be a few thousand at most.
  bool accumulates = false;

  Region next;  // What the caller reads afterwards, which is prefetched.

  // If it has memory, a later product with the same `b` and version may use the packed copy there.
  struct Kept {
    char* memory = nullptr;
    int64_t bytes = 0;
    KeptLabel* label = nullptr;
    uint64_t version = 0;
  } kept;
};

struct RightOperand {
  int64_t depth;
  int64_t columns;
  int64_t depth_stride;
  int64_t column_stride;
};

// The size of its packed copy, or 0 if it is read as well where it lies.
int64_t BytesWorthKeeping(ElementType type, Isa isa, const RightOperand& b);

// The part of `matrix` from row `k` and column `j` on, of at most the given size. It is empty if
// neither rows nor columns are contiguous.
Region BlockOf(const void* matrix, int64_t width, const RightOperand& b, int64_t k, int64_t depth,
               int64_t j, int64_t columns);

// What an element of a type of up to 8 bits stands for.
double ValueOfByte(ElementType type, uint32_t byte);

using GemmFunction = void (*)(const Gemm& gemm);

// For f32, f64, s32 or s64. Subnormal operands and results count as zero.
GemmFunction GemmFor(ElementType type, Isa isa);

// For operands whose elements are pairs of s16 or of bf16, neighbours along the depth. The result
// is s32 or f32. Null for bf16 unless this processor multiplies those.
GemmFunction GemmOfPairsFor(ElementType type, Isa isa);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_GEMM_H_
