// A blocked matrix product on one thread. It needs no set-up, takes any strides, and adds each
// result's terms in an order that depends on the depth alone.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_GEMM_H_
#define HLOD_BACKENDS_CPU_RUNTIME_GEMM_H_

#include <cstdint>

#include "backends/cpu/runtime/isa.h"
#include "compiler/hlo/element_type.h"

namespace hlod::cpu {

// Strides count elements.
struct StridedMatrix {
  const void* data;
  int64_t row_stride;
  int64_t column_stride;
};

// c[rows, columns] = a[rows, depth] * b[depth, columns]. No size is zero.
struct Gemm {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  StridedMatrix a;
  StridedMatrix b;
  void* c;
  int64_t c_row_stride;
};

using GemmFunction = void (*)(const Gemm& gemm);

// For f32, f64, s32 or s64. Subnormal operands and results count as zero.
GemmFunction GemmFor(ElementType type, Isa isa);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_GEMM_H_
