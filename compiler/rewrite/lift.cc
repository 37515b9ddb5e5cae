#include "compiler/rewrite/lift.h"

#include <algorithm>
#include <utility>

namespace hlod {

bool CanLift(const Computation& computation) {
  return std::ranges::all_of(computation.instructions(), [](const Instruction* each) {
    const Opcode opcode = each->opcode;
    if (opcode == Opcode::kTuple || opcode == Opcode::kGetTupleElement) return true;
    return each->shape.is_array() && each->shape.rank() == 0 &&
           (IsElementwise(opcode) || opcode == Opcode::kParameter || opcode == Opcode::kConstant ||
            opcode == Opcode::kBitcastConvert || opcode == Opcode::kReshape ||
            opcode == Opcode::kBroadcast);
  });
}

std::vector<Instruction*> Lift(const Computation& computation, Builder::Operands arguments,
                               DimSpan sizes, Builder& builder) {
  std::vector<Instruction*> values;
  for (const Instruction* each : computation.instructions()) {
    Instruction::List operands;
    for (const Instruction* operand : each->operands) operands.push_back(values[operand->id]);
    switch (each->opcode) {
      case Opcode::kParameter:
        values.push_back(arguments[each->number]);
        break;
      case Opcode::kConstant:
        values.push_back(builder.Broadcast(builder.Constant(each->literal()), sizes));
        break;
      case Opcode::kTuple:
        values.push_back(builder.Tuple(operands));
        break;
      case Opcode::kGetTupleElement:
        values.push_back(builder.GetTupleElement(operands[0], each->number));
        break;
      case Opcode::kBroadcast:
      case Opcode::kReshape:
        values.push_back(operands[0]);
        break;
      default:
        values.push_back(builder.Clone(*each, operands, Shape(each->type(), sizes)));
    }
  }
  return values;
}

Instruction* ApplyToArrays(Computation& computation, Builder::Operands arguments,
                           Builder& builder) {
  const Dims& sizes = arguments[0]->shape.dims();
  const Instruction* root = computation.root();
  if (CanLift(computation)) return Lift(computation, arguments, sizes, builder)[root->id];
  Instruction map(Opcode::kMap, Shape(root->type(), sizes), arguments);
  map.called = {&computation};
  map.dimensions = Sequence(std::ssize(sizes));
  return builder.Add(std::move(map));
}

}  // namespace hlod
