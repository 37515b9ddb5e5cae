#include "compiler/passes/simplify/simplify.h"

#include <vector>

#include "compiler/analysis/call_graph.h"
#include "compiler/passes/simplify/fold_constants.h"

namespace hlod {
namespace {

Instruction* SimplifyConstant(const Instruction& constant, Builder& builder) {
  // constant((a, b)) => tuple(constant(a), constant(b))
  if (constant.shape.is_tuple()) {
    std::vector<Instruction*> leaves;
    for (const Literal& leaf : constant.literal().Leaves()) {
      leaves.push_back(builder.Constant(leaf));
    }
    return builder.FromLeaves(constant.shape, leaves);
  }
  // constant({c, c, c}) => broadcast(constant(c))
  if (constant.shape.rank() > 0 && constant.literal().IsSplat()) {
    return builder.Broadcast(builder.Constant(constant.literal().GetScalar(0)),
                             constant.shape.dims());
  }
  return nullptr;
}

Instruction* SimplifyOne(Instruction& instruction, Rewriter& builder, const SideEffects& effects) {
  const Shape& shape = instruction.shape;
  switch (instruction.opcode) {
    case Opcode::kParameter:
      return nullptr;
    case Opcode::kConstant:
      return SimplifyConstant(instruction, builder);
    case Opcode::kCopy:
      return instruction.operand(0);
    case Opcode::kGetTupleElement:
      // get-tuple-element(tuple(a, b), 1) => b
      if (instruction.operand(0)->opcode != Opcode::kTuple) break;
      return instruction.operand(0)->operand(instruction.number);
    default:
      break;
  }
  if (!shape.is_array()) return nullptr;
  if (shape.element_count() == 0 && !effects.Has(instruction)) {
    return builder.Constant(Literal(shape));
  }
  if (instruction.opcode == Opcode::kFft && instruction.operand(0)->shape.element_count() == 0) {
    return builder.FullInt(shape, 0);
  }
  Instruction* simpler = IsElementwise(instruction.opcode)
                             ? SimplifyArithmetic(instruction, builder)
                             : SimplifyMovement(instruction, builder);
  return simpler != nullptr ? simpler : FoldConstant(instruction, builder);
}

}  // namespace

absl::StatusOr<bool> Simplify(Module& module) {
  const SideEffects effects(module);
  auto rule = [&](Instruction& each, Rewriter& b) { return SimplifyOne(each, b, effects); };
  return Rewrite(module, rule, Revisit::kYes);
}

}  // namespace hlod
