#include "compiler/hlo/custom_calls.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "compiler/hlo/annotations.h"
#include "compiler/hlo/shape_parts.h"

namespace hlod {
namespace {

// Takes one layout for each leaf from the front of `layouts`. Faulty IR is printed too.
Shape WithLayouts(Shape shape, absl::Span<const Dims>& layouts) {
  if (shape.is_tuple()) {
    std::vector<Shape> elements;
    for (const Shape& element : shape.elements()) elements.push_back(WithLayouts(element, layouts));
    return Shape::Tuple(std::move(elements));
  }
  if (layouts.empty()) return shape;
  if (std::ssize(layouts.front()) == shape.rank()) shape.set_minor_to_major(layouts.front());
  layouts.remove_prefix(1);
  return shape;
}

absl::Status VerifyAliases(const Instruction& call) {
  for (const OutputAlias& alias : call.attributes().output_aliases) {
    if (alias.operand < 0 || alias.operand >= call.operand_count()) {
      return absl::InvalidArgumentError(
          absl::StrCat("its result aliases operand ", alias.operand, ", which it lacks"));
    }
    const std::optional<ShapePart> result = PartAt(call.shape, alias.result_path);
    const std::optional<ShapePart> operand =
        PartAt(call.operand(alias.operand)->shape, alias.operand_path);
    if (!result || !operand || *result->shape != *operand->shape) {
      return absl::InvalidArgumentError(absl::StrCat("the alias of operand ", alias.operand,
                                                     " does not join two parts of the same shape"));
    }
  }
  absl::flat_hash_set<int64_t> results;
  absl::flat_hash_set<int64_t> operands;
  for (const LeafAlias& alias : AliasedLeavesOf(call)) {
    if (!results.insert(alias.result_leaf).second || !operands.insert(alias.operand_leaf).second)
      return absl::InvalidArgumentError("two of its aliases name the same array");
  }
  return absl::OkStatus();
}

}  // namespace

Instruction Allocation(Shape shape) {
  Instruction call(Opcode::kCustomCall, std::move(shape));
  call.mutable_attributes().custom_call_target = kAllocateBuffer;
  return call;
}

bool IsAllocation(const Instruction& instruction) {
  return IsCallOf(kAllocateBuffer, instruction) && instruction.operands.empty() &&
         instruction.shape.is_array();
}

std::vector<Shape> LeavesOfCall(const Instruction& call) {
  std::vector<Shape> leaves;
  for (const Instruction* operand : call.operands)
    std::ranges::move(operand->shape.Leaves(), std::back_inserter(leaves));
  std::ranges::move(call.shape.Leaves(), std::back_inserter(leaves));
  return leaves;
}

absl::Status ConstrainLayouts(absl::Span<const Shape> operand_shapes, Instruction& call) {
  if (!std::ranges::equal(operand_shapes, call.operands, {}, {}, &Instruction::shape))
    return absl::InvalidArgumentError("its layout constraints are not its operands' shapes");
  std::vector<Dims>& layouts = call.mutable_attributes().layouts;
  layouts.clear();
  auto add = [&](const Shape& shape) {
    for (const Shape& leaf : shape.Leaves()) layouts.push_back(leaf.minor_to_major());
  };
  std::ranges::for_each(operand_shapes, add);
  add(call.shape);
  return absl::OkStatus();
}

std::vector<Shape> ConstrainedShapesOf(const Instruction& call) {
  absl::Span<const Dims> layouts = call.attributes().layouts;
  std::vector<Shape> shapes;
  for (const Instruction* operand : call.operands)
    shapes.push_back(WithLayouts(operand->shape, layouts));
  return shapes;
}

Shape ConstrainedResultOf(const Instruction& call) {
  absl::Span<const Dims> layouts = call.attributes().layouts;
  if (layouts.empty()) return call.shape;
  layouts = layouts.last(call.shape.leaf_count());
  return WithLayouts(call.shape, layouts);
}

absl::Status VerifyCustomCall(const Instruction& call) {
  auto orders = [](const Dims& layout, const Shape& leaf) {
    return std::ranges::is_permutation(layout, Sequence(leaf.rank()));
  };
  const std::vector<Dims>& layouts = call.attributes().layouts;
  if (!layouts.empty() && !std::ranges::equal(layouts, LeavesOfCall(call), orders))
    return absl::InvalidArgumentError("its layouts do not order the dimensions of its arrays");
  return VerifyAliases(call);
}

std::vector<LeafAlias> AliasedLeavesOf(const Instruction& call) {
  std::vector<LeafAlias> leaves;
  if (call.attributes().output_aliases.empty()) return leaves;
  Dims first_leaves = {0};
  for (const Instruction* operand : call.operands)
    first_leaves.push_back(first_leaves.back() + operand->shape.leaf_count());
  for (const OutputAlias& alias : call.attributes().output_aliases) {
    const ShapePart result = *PartAt(call.shape, alias.result_path);
    const int64_t first =
        first_leaves[alias.operand] +
        PartAt(call.operand(alias.operand)->shape, alias.operand_path)->first_leaf;
    for (int64_t i = 0; i < result.shape->leaf_count(); ++i)
      leaves.push_back({result.first_leaf + i, first + i});
    // Only repeats give more, and those need be seen no further.
    if (std::ssize(leaves) > call.shape.leaf_count()) break;
  }
  return leaves;
}

}  // namespace hlod
