// Each operation on arrays with dynamic dimensions, spelled with static ones. This is the second
// half of PadDynamicDimensions.

#ifndef HLOD_COMPILER_PASSES_EXPAND_DYNAMIC_OPERATIONS_H_
#define HLOD_COMPILER_PASSES_EXPAND_DYNAMIC_OPERATIONS_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/hlo/module.h"
#include "compiler/rewrite/builder.h"

namespace hlod {

// An array's real size in each dimension: an s32 scalar within the bound, or null for the bound.
using RealSizes = Instruction::List;

// A value whose arrays have the sizes of their bounds. What lies in the padding is arbitrary.
struct Padded {
  // Drops `sizes` if each is its bound.
  static Padded Of(Instruction* value, std::vector<RealSizes> sizes = {});

  // Of an array.
  RealSizes Sizes() const { return sizes.empty() ? RealSizes(value->shape.rank()) : sizes[0]; }

  Instruction* value = nullptr;
  std::vector<RealSizes> sizes;  // One for each leaf, or none if nothing is dynamic.
};

Shape WithoutDynamicDimensions(const Shape& shape);

// `size`, or the bound as a constant if that is null.
Instruction* SizeOrBound(Builder& builder, Instruction* size, int64_t bound);
Instruction* ClampSize(Builder& builder, Instruction* size, int64_t bound);

// Builds `instruction`, which takes arrays and has its declared shape still, on padded operands.
absl::StatusOr<Padded> ApplyToPadded(const Instruction& instruction,
                                     absl::Span<const Padded> operands, Builder& builder,
                                     Module& module);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_EXPAND_DYNAMIC_OPERATIONS_H_
