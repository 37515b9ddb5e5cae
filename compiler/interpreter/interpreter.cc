#include "compiler/interpreter/interpreter.h"

#include <new>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/base/status_macros.h"
#include "compiler/hlo/annotations.h"
#include "compiler/hlo/collectives.h"
#include "compiler/hlo/custom_calls.h"
#include "compiler/hlo/strided_copy.h"
#include "compiler/interpreter/devices.h"
#include "compiler/interpreter/draw_counter.h"
#include "compiler/interpreter/operations.h"

namespace hlod {
namespace interpreter {
namespace {

absl::Status Unsupported(const Instruction& instruction, std::string_view what) {
  return absl::UnimplementedError(
      absl::StrCat(instruction.name, ": the interpreter does not support ", what));
}

Result While(const Instruction& instruction, Literal state, const CancelFlag* cancel,
             const Outside& outside) {
  while (true) {
    HLOD_ASSIGN_OR_RETURN(const Literal go,
                          Interpret(*instruction.called[1], {&state, 1}, cancel, outside));
    if (go.GetInt(0) == 0) return state;
    HLOD_ASSIGN_OR_RETURN(state, Interpret(*instruction.called[0], {&state, 1}, cancel, outside));
  }
}

// An index out of range takes the last branch.
Result Conditional(const Instruction& instruction, Operands operands, const CancelFlag* cancel,
                   const Outside& outside) {
  const int64_t count = std::ssize(instruction.called);
  int64_t branch = operands[0].GetInt(0);
  if (operands[0].shape().type() == ElementType::kPred) branch = 1 - branch;
  if (branch < 0 || branch >= count) branch = count - 1;
  return Interpret(*instruction.called[branch], operands.subspan(branch + 1, 1), cancel, outside);
}

// The one operand, or the tuple of all, whichever has the instruction's shape.
Literal PassThrough(const Instruction& instruction, Operands operands) {
  if (operands.size() == 1 && operands[0].shape() == instruction.shape) return operands[0];
  return Literal::Tuple({operands.begin(), operands.end()});
}

Result Evaluate(const Instruction& instruction, Operands operands, const CancelFlag* cancel,
                const Outside& outside) {
  using enum Opcode;
  switch (instruction.opcode) {
    case kConstant:
      return instruction.literal();
    case kIota:
      return Iota(instruction);
    case kBitcast:
      return Bitcast(instruction, operands[0]);
    case kBitcastConvert:
      return BitcastConvert(instruction, operands[0]);
    case kBroadcast:
      return Broadcast(instruction, operands[0]);
    case kReshape:
      return operands[0].Reshaped(instruction.shape);
    case kReverse:
      return Reverse(instruction, operands[0]);
    case kSlice:
      return Slice(instruction, operands[0]);
    case kTranspose:
      return Transposed(operands[0], instruction.dimensions);
    case kGather:
      return Gather(instruction, operands);
    case kPad:
      return Pad(instruction, operands);
    case kConcatenate:
      return Concatenate(instruction, operands);
    case kDynamicSlice:
      return DynamicSlice(instruction, operands);
    case kDynamicUpdateSlice:
      return DynamicUpdateSlice(operands);
    case kMap:
      return Map(instruction, operands, cancel);
    case kReduce:
      return Reduce(instruction, operands, cancel);
    case kReduceWindow:
      return ReduceWindow(instruction, operands, cancel);
    case kScatter:
      return Scatter(instruction, operands, cancel);
    case kSort:
      return Sort(instruction, operands, cancel);
    case kSelectAndScatter:
      return SelectAndScatter(instruction, operands, cancel);
    case kTopk:
      return Topk(instruction, operands[0]);
    case kDot:
      return Dot(instruction, operands, cancel);
    case kConvolution:
      return Convolution(instruction, operands, cancel);
    case kCholesky:
      return Cholesky(instruction, operands[0], cancel);
    case kTriangularSolve:
      return TriangularSolve(instruction, operands, cancel);
    case kFft:
      return Fft(instruction, operands[0]);
    case kBatchNormTraining:
      return BatchNormTraining(instruction, operands);
    case kBatchNormGrad:
      return BatchNormGrad(instruction, operands);
    case kBatchNormInference:
      return BatchNormInference(instruction, operands);
    case kRng:
      return Rng(instruction, operands);
    case kRngBitGenerator:
      return RngBitGenerator(instruction, operands[0]);
    case kTuple:
      return Literal::Tuple({operands.begin(), operands.end()});
    case kGetTupleElement:
      return operands[0].elements()[instruction.number];
    case kCall:
    case kFusion:
      return Interpret(*instruction.called[0], operands, cancel, outside);
    case kWhile:
      return While(instruction, operands[0], cancel, outside);
    case kConditional:
      return Conditional(instruction, operands, cancel, outside);
    case kAddDependency:
    case kCopy:
    case kDomain:
    case kOptBarrier:
      return operands[0];
    case kAfterAll:
      return Literal(instruction.shape);
    case kPartitionId:
    case kReplicaId:
      return Network::Evaluate(instruction, operands, cancel);
    case kInfeed:
    case kOutfeed:
      if (outside == nullptr) return Unsupported(instruction, NameOf(instruction.opcode));
      return outside(instruction, operands);
    case kCustomCall:
      if (IsAnnotation(instruction)) return PassThrough(instruction, operands);
      if (IsAllocation(instruction)) return Literal(instruction.shape);
      if (outside != nullptr) return outside(instruction, operands);
      return Unsupported(instruction, absl::StrCat("the custom call ",
                                                   instruction.attributes().custom_call_target));
    case kGetDimensionSize: {
      const Shape& shape = instruction.operand(0)->shape;
      const int64_t dim = instruction.dimensions[0];
      if (shape.is_dynamic(dim)) return Unsupported(instruction, "dynamic dimensions");
      return Literal::FromInt(ElementType::kS32, shape.dim(dim));
    }
    default:
      if (IsElementwise(instruction.opcode)) return Elementwise(instruction, operands);
      if (IsCollective(instruction.opcode)) return Network::Evaluate(instruction, operands, cancel);
      return Unsupported(instruction, NameOf(instruction.opcode));
  }
}

absl::Status CheckArguments(const Computation& computation, Operands arguments) {
  const std::vector<Instruction*> parameters = computation.Parameters();
  if (parameters.size() != arguments.size()) {
    return absl::InvalidArgumentError(absl::StrCat(computation.name(), " takes ", parameters.size(),
                                                   " arguments, not ", arguments.size()));
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].shape() == parameters[i]->shape) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("argument ", i, " is ", arguments[i].shape().ToString(), ", but ",
                     parameters[i]->name, " is ", parameters[i]->shape.ToString()));
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace interpreter

absl::StatusOr<Literal> InterpretInstruction(const Instruction& instruction,
                                             absl::Span<const Literal> operands,
                                             const CancelFlag* cancel, const Outside& outside) {
  try {
    HLOD_ASSIGN_OR_RETURN(Literal value,
                          interpreter::Evaluate(instruction, operands, cancel, outside));
    return instruction.shape.is_array() ? value.Reshaped(instruction.shape) : std::move(value);
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(
        absl::StrCat(instruction.name, ": the interpreter ran out of memory"));
  }
}

absl::StatusOr<Literal> Interpret(const Computation& computation,
                                  absl::Span<const Literal> arguments, const CancelFlag* cancel,
                                  const Outside& outside) {
  HLOD_RETURN_IF_ERROR(interpreter::CheckArguments(computation, arguments));
  const interpreter::DrawCounter run;
  std::vector<int64_t> uses_left(computation.size());
  for (const Instruction* instruction : computation.instructions()) {
    for (const Instruction* operand : instruction->operands) ++uses_left[operand->id];
  }
  ++uses_left[computation.root()->id];

  std::vector<Literal> values(computation.size());
  std::vector<Literal> operands;
  for (const Instruction* instruction : computation.instructions()) {
    HLOD_RETURN_IF_ERROR(CheckCancelled(cancel));
    if (instruction->opcode == Opcode::kParameter) {
      values[instruction->id] = arguments[instruction->number];
      continue;
    }
    operands.clear();
    for (const Instruction* operand : instruction->operands) {
      Literal& value = values[operand->id];
      operands.push_back(--uses_left[operand->id] == 0 ? std::move(value) : value);
    }
    HLOD_ASSIGN_OR_RETURN(values[instruction->id],
                          InterpretInstruction(*instruction, operands, cancel, outside));
  }
  return std::move(values[computation.root()->id]);
}

}  // namespace hlod
