#include "compiler/interpreter/scalar_function.h"

#include "compiler/base/status_macros.h"
#include "compiler/interpreter/interpreter.h"
#include "compiler/interpreter/scalar_operation.h"

namespace hlod::interpreter {

ScalarFunction::ScalarFunction(const Computation& computation, const CancelFlag* cancel)
    : computation_(computation),
      cancel_(cancel),
      parameters_(computation.Parameters()),
      values_(computation.size()),
      results_(computation.root()->shape.leaf_count()),
      is_elementwise_(Prepare()) {}

bool ScalarFunction::Prepare() {
  for (const Instruction* instruction : computation_.instructions()) {
    if (instruction == computation_.root() && instruction->opcode == Opcode::kTuple) continue;
    if (!instruction->shape.is_array() || instruction->shape.rank() != 0) return false;
    if (instruction->opcode == Opcode::kConstant) {
      values_[instruction->id] = instruction->literal().Get(0);
    } else if (IsElementwise(instruction->opcode)) {
      steps_.push_back(instruction);
    } else if (instruction->opcode != Opcode::kParameter) {
      return false;
    }
  }
  return true;
}

absl::Status ScalarFunction::Call() {
  HLOD_RETURN_IF_ERROR(CheckCancelled(cancel_));
  if (!is_elementwise_) return CallInterpreter();
  for (const Instruction* step : steps_) {
    auto operand = [&](int64_t i) {
      return i < step->operand_count() ? values_[step->operand(i)->id] : ElementBits{};
    };
    values_[step->id] = ApplyElementwise(*step, operand(0), operand(1), operand(2));
  }
  const Instruction* root = computation_.root();
  for (int64_t i = 0; i < std::ssize(results_); ++i) {
    results_[i] = values_[(root->opcode == Opcode::kTuple ? root->operand(i) : root)->id];
  }
  return absl::OkStatus();
}

absl::Status ScalarFunction::CallInterpreter() {
  std::vector<Literal> arguments;
  arguments.reserve(parameters_.size());
  for (const Instruction* parameter : parameters_) {
    arguments.emplace_back(parameter->shape).Set(0, values_[parameter->id]);
  }
  HLOD_ASSIGN_OR_RETURN(const Literal result, Interpret(computation_, arguments, cancel_));
  for (size_t i = 0; i < results_.size(); ++i) {
    results_[i] = (result.shape().is_tuple() ? result.elements()[i] : result).Get(0);
  }
  return absl::OkStatus();
}

}  // namespace hlod::interpreter
