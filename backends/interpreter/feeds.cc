#include "backends/interpreter/feeds.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "compiler/base/status_macros.h"
#include "compiler/interpreter/interpreter.h"

namespace hlod::interpreter {
namespace {

absl::StatusOr<Literal> Infeed(const Instruction& infeed, HostFeeds& feeds) {
  const Shape& shape = infeed.shape.element(0);
  const std::vector<Shape> shapes = shape.Leaves();
  std::vector<std::string> storage(shapes.size());
  std::vector<void*> buffers(shapes.size());
  for (size_t i = 0; i < shapes.size(); ++i) {
    storage[i].resize(shapes[i].byte_size());
    buffers[i] = storage[i].data();
  }
  HLOD_RETURN_IF_ERROR(feeds.Infeed(shapes, buffers));
  absl::Span<const void* const> filled(buffers.data(), buffers.size());
  return Literal::Tuple({TakeValue(shape, filled), Literal(Shape::Token())});
}

absl::StatusOr<Literal> Outfeed(const Literal& value, HostFeeds& feeds) {
  const std::vector<Literal> leaves = value.Leaves();
  std::vector<const void*> buffers(leaves.size());
  for (size_t i = 0; i < leaves.size(); ++i) buffers[i] = leaves[i].bytes().data();
  HLOD_RETURN_IF_ERROR(feeds.Outfeed(value.shape().Leaves(), buffers));
  return Literal(Shape::Token());
}

}  // namespace

Literal TakeValue(const Shape& shape, absl::Span<const void* const>& leaves) {
  if (shape.is_tuple()) {
    std::vector<Literal> elements;
    for (const Shape& element : shape.elements()) elements.push_back(TakeValue(element, leaves));
    return Literal::Tuple(std::move(elements));
  }
  const auto* bytes = static_cast<const char*>(leaves.front());
  leaves.remove_prefix(1);
  if (shape.byte_size() == 0) return Literal(shape);
  return {shape, std::string(bytes, shape.byte_size())};
}

FeedingInterpreter::FeedingInterpreter(const Module& module) {
  for (const Computation* computation : module.PostOrder()) {
    for (const Instruction* instruction : computation->instructions()) {
      if (Feeds(*instruction)) feeding_.insert(computation);
    }
  }
}

absl::StatusOr<Literal> FeedingInterpreter::Interpret(const Computation& computation,
                                                      absl::Span<const Literal> arguments,
                                                      const RunOptions& options) const {
  if (!feeding_.contains(&computation)) {
    return hlod::Interpret(computation, arguments, options.cancel);
  }
  std::vector<Literal> values(computation.size());
  for (const Instruction* instruction : computation.instructions()) {
    HLOD_RETURN_IF_ERROR(CheckCancelled(options.cancel));
    if (instruction->opcode == Opcode::kParameter) {
      values[instruction->id] = arguments[instruction->number];
      continue;
    }
    std::vector<Literal> operands;
    for (const Instruction* operand : instruction->operands)
      operands.push_back(values[operand->id]);
    HLOD_ASSIGN_OR_RETURN(values[instruction->id], Evaluate(*instruction, operands, options));
  }
  return values[computation.root()->id];
}

bool FeedingInterpreter::Feeds(const Instruction& instruction) const {
  return instruction.opcode == Opcode::kInfeed || instruction.opcode == Opcode::kOutfeed ||
         std::ranges::any_of(instruction.called,
                             [&](const Computation* callee) { return feeding_.contains(callee); });
}

absl::StatusOr<Literal> FeedingInterpreter::Evaluate(const Instruction& instruction,
                                                     absl::Span<const Literal> operands,
                                                     const RunOptions& options) const {
  if (!Feeds(instruction)) return InterpretInstruction(instruction, operands, options.cancel);
  if (options.feeds == nullptr) return absl::FailedPreconditionError("the run has no feeds");
  const auto& called = instruction.called;
  switch (instruction.opcode) {
    case Opcode::kInfeed:
      return Infeed(instruction, *options.feeds);
    case Opcode::kOutfeed:
      return Outfeed(operands[0], *options.feeds);
    case Opcode::kCall:
    case Opcode::kFusion:
      return Interpret(*called[0], operands, options);
    case Opcode::kConditional: {
      uint64_t branch = operands[0].GetInt(0);
      if (operands[0].shape().type() == ElementType::kPred) branch = 1 - branch;
      branch = std::min<uint64_t>(branch, called.size() - 1);
      return Interpret(*called[branch], operands.subspan(branch + 1, 1), options);
    }
    case Opcode::kWhile:
      for (Literal state = operands[0];;) {
        HLOD_ASSIGN_OR_RETURN(const Literal go, Interpret(*called[1], {&state, 1}, options));
        if (go.GetInt(0) == 0) return state;
        HLOD_ASSIGN_OR_RETURN(state, Interpret(*called[0], {&state, 1}, options));
      }
    default:
      return absl::UnimplementedError(
          absl::StrCat("an infeed or outfeed within a ", NameOf(instruction.opcode)));
  }
}

}  // namespace hlod::interpreter
