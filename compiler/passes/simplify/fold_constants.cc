#include "compiler/passes/simplify/fold_constants.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "compiler/interpreter/interpreter.h"
#include "compiler/rewrite/patterns.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

constexpr int64_t kMaxElements = 1024;  // Of the operands in all, and of the terms combined.

// The interpreter may round otherwise than the code that computes a pinned value's twin.
bool RoundsAsCodeDoes(const Instruction& x) {
  return !IsComplex(x.type()) && (x.opcode == Opcode::kAdd || x.opcode == Opcode::kSubtract ||
                                  x.opcode == Opcode::kMultiply);
}

bool IsFoldable(const Instruction& instruction) {
  if (instruction.pinned && !RoundsAsCodeDoes(instruction)) return false;
  switch (instruction.opcode) {
    case Opcode::kBitcastConvert:
    case Opcode::kConcatenate:
    case Opcode::kDynamicSlice:
    case Opcode::kDynamicUpdateSlice:
    case Opcode::kGather:
    case Opcode::kPad:
    case Opcode::kReshape:
    case Opcode::kReverse:
    case Opcode::kSlice:
    case Opcode::kTranspose:
      return true;
    case Opcode::kDot:
      return instruction.shape.element_count() <= kMaxElements / (TermCount(instruction) + 1);
    case Opcode::kReduce:
      return AsCommutativeReducer(*instruction.called[0]).has_value();
    default:
      return IsElementwise(instruction.opcode);
  }
}

}  // namespace

Instruction* FoldConstant(const Instruction& instruction, Builder& builder) {
  const Shape& shape = instruction.shape;
  if (instruction.operands.empty() || !shape.is_array() || !shape.is_static()) return nullptr;
  if (instruction.opcode == Opcode::kReshape &&
      instruction.operand(0)->opcode == Opcode::kConstant) {
    return builder.Constant(instruction.operand(0)->literal().Reshaped(shape));
  }
  int64_t elements = 0;
  for (const Instruction* operand : instruction.operands) {
    if (operand->opcode != Opcode::kConstant && AsSplat(operand) == nullptr) return nullptr;
    elements += operand->shape.element_count();
    if (elements > kMaxElements) return nullptr;
  }
  if (shape.element_count() > elements || !IsFoldable(instruction)) return nullptr;

  std::vector<Literal> operands;
  for (const Instruction* operand : instruction.operands) {
    absl::StatusOr<Literal> value = operand->opcode == Opcode::kConstant
                                        ? operand->literal()
                                        : InterpretInstruction(*operand, {*AsSplat(operand)});
    if (!value.ok()) return nullptr;
    operands.push_back(*std::move(value));
  }
  absl::StatusOr<Literal> value = InterpretInstruction(instruction, operands);
  return value.ok() ? builder.Constant(*std::move(value)) : nullptr;
}

absl::StatusOr<bool> FoldConstants(Module& module) {
  return Rewrite(module, [](Instruction& each, Rewriter& b) { return FoldConstant(each, b); });
}

}  // namespace hlod
