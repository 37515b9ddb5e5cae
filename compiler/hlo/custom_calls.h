// The layouts and aliases of a custom call, between XLA's terms and leaves.

#ifndef HLOD_COMPILER_HLO_CUSTOM_CALLS_H_
#define HLOD_COMPILER_HLO_CUSTOM_CALLS_H_

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "compiler/hlo/module.h"

namespace hlod {

// The target of a call that gives an array whose elements are unspecified, and costs nothing. A
// client's call gives zeros instead, since the memory may have been another client's.
inline constexpr std::string_view kAllocateBuffer = "AllocateBuffer";
Instruction Allocation(Shape shape);
bool IsAllocation(const Instruction& instruction);

// The leaves of all operands in order, then those of the result.
std::vector<Shape> LeavesOfCall(const Instruction& call);

// Takes untrusted operand_layout_constraints, and the result's layouts from the call's shape.
absl::Status ConstrainLayouts(absl::Span<const Shape> operand_shapes, Instruction& call);

// The inverse.
std::vector<Shape> ConstrainedShapesOf(const Instruction& call);

// The call's shape with the layouts of its attributes, which is where HLO's two formats keep them.
Shape ConstrainedResultOf(const Instruction& call);

// Each layout is a permutation, and each alias joins two parts of one shape that no other names.
absl::Status VerifyCustomCall(const Instruction& call);

// Of a verified call. `operand_leaf` counts through all operands.
struct LeafAlias {
  int64_t result_leaf;
  int64_t operand_leaf;
};
std::vector<LeafAlias> AliasedLeavesOf(const Instruction& call);

}  // namespace hlod

#endif  // HLOD_COMPILER_HLO_CUSTOM_CALLS_H_
