#include "backends/program/codegen/custom_call.h"

#include <algorithm>
#include <vector>

#include "compiler/hlo/custom_calls.h"

namespace hlod {

void DescribeArray(const Shape& leaf, wire::Array& array) {
  array.set_type(static_cast<uint32_t>(leaf.type()));
  array.mutable_sizes()->Assign(leaf.dims().begin(), leaf.dims().end());
}

void DescribeCustomCall(const Instruction& instruction, wire::LibraryCall& call) {
  const Attributes& attributes = instruction.attributes();
  call.set_routine(attributes.custom_call_target);
  call.set_attributes(attributes.config);
  const std::vector<Shape> leaves = LeavesOfCall(instruction);
  const int64_t operand_leaves = std::ssize(leaves) - instruction.shape.leaf_count();
  for (int64_t i = 0; i < std::ssize(leaves); ++i) {
    wire::Array& array = i < operand_leaves ? *call.add_operands() : *call.add_results();
    DescribeArray(leaves[i], array);
    if (attributes.layouts.empty()) continue;
    const Dims& layout = attributes.layouts[i];
    if (!std::ranges::is_sorted(layout, std::ranges::greater()))
      array.mutable_minor_to_major()->Assign(layout.begin(), layout.end());
  }
  for (const LeafAlias& each : AliasedLeavesOf(instruction)) {
    wire::LibraryCall::Alias& alias = *call.add_aliases();
    alias.set_result(static_cast<int32_t>(each.result_leaf));
    alias.set_operand(static_cast<int32_t>(each.operand_leaf));
  }
}

}  // namespace hlod
