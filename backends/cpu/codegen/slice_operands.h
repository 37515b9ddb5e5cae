#ifndef HLOD_BACKENDS_CPU_CODEGEN_SLICE_OPERANDS_H_
#define HLOD_BACKENDS_CPU_CODEGEN_SLICE_OPERANDS_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "compiler/hlo/module.h"

namespace hlod::cpu {

// A loop fusion in which each contiguous slice of an operand has become a further operand. Stages
// that differ only in which layer of a stacked array they read then share one kernel.
struct SlicedFusion {
  struct Slice {
    int64_t operand;
    int64_t offset;  // In bytes.
  };

  Computation fused{"sliced"};
  Instruction fusion;
  std::vector<Slice> slices;  // One for each further operand.
};

// Leaves alone the operands marked `in_tile`. Returns null if there is no such slice.
std::shared_ptr<const SlicedFusion> SliceOperands(const Instruction& fusion,
                                                  const std::vector<bool>& in_tile);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_CODEGEN_SLICE_OPERANDS_H_
