#include "backends/llvm/loop_emitter.h"

#include <algorithm>
#include <utility>

#include "compiler/analysis/call_graph.h"
#include "compiler/analysis/stage.h"
#include "compiler/hlo/custom_calls.h"
#include "compiler/kernel/element.h"
#include "compiler/kernel/operators.h"

namespace hlod {
namespace {

using kernel::BufferId;
using kernel::Type;
using kernel::Value;

// `room` counts down the instructions that the kernel may still take.
bool Collect(const Instruction& instruction, int64_t& room,
             std::vector<const Instruction*>& steps) {
  room -= IsLoopFusion(instruction) ? 1 + instruction.called[0]->size() : 1;
  if (room < 0) return false;
  if (IsControlFlow(instruction)) {
    return std::ranges::all_of(instruction.called, [&](const Computation* callee) {
      return std::ranges::all_of(callee->instructions(),
                                 [&](auto* x) { return Collect(*x, room, steps); });
    });
  }
  if (IsLoopFusion(instruction) || instruction.opcode == Opcode::kCopy) {
    steps.push_back(&instruction);
    return true;
  }
  return OnlyForwards(instruction) || instruction.opcode == Opcode::kParameter ||
         instruction.opcode == Opcode::kConstant || IsAllocation(instruction);
}

}  // namespace

std::optional<std::vector<const Instruction*>> StepsWithin(const Instruction& loop,
                                                           const PassTuning& tuning) {
  int64_t room = tuning.fusion.max_embedded_instructions;
  std::vector<const Instruction*> steps;
  if (loop.shape.leaf_count() > room || !Collect(loop, room, steps)) return std::nullopt;
  return steps;
}

double WorkOfStep(const Instruction& step, const PassTuning& tuning) {
  if (step.opcode == Opcode::kCopy) return static_cast<double>(step.shape.element_count());
  const Stage stage = AnalyzeStage(*step.called[0]);
  return EstimateWork(step, tuning.costs) -
         static_cast<double>(stage.outputs[0]->shape.element_count() - ElementsWritten(stage));
}

LoopEmitter::LoopEmitter(const BufferAssignment& assignment, const kernel::Traits& traits)
    : builder_(traits), algebra_(builder_), assignment_(assignment) {
  builder_.set_cancel_flag(builder_.Argument(0, 1));
}

BufferId LoopEmitter::Argument(BufferNumber buffer) {
  arguments_.push_back(buffer);
  return builder_.Argument(static_cast<int32_t>(arguments_.size()),
                           assignment_.aliases().buffers()[buffer].bytes);
}

BufferId LoopEmitter::BufferFor(BufferNumber buffer) {
  const auto [entry, is_new] = buffers_.try_emplace(buffer);
  if (!is_new) return entry->second;
  std::optional<BufferId> fast;
  if (assignment_.LocationOf(buffer).space != Location::Space::kConstant) {
    fast = NewFastBuffer(assignment_.aliases().buffers()[buffer].bytes);
  }
  return entry->second = fast ? *fast : Argument(buffer);
}

Value LoopEmitter::Scalar(const Instruction* value) {
  builder_.Fence();
  const Value scalar = algebra_.Load(kernel::StorageTypeOf(value->type()),
                                     BufferFor(assignment_.BufferOf(value)), 0);
  EndStep();
  return scalar;
}

// In the elements' own type, so that a local can become registers of that type.
void LoopEmitter::CopyBuffer(BufferNumber buffer, BufferId from, BufferId to) {
  const AliasAnalysis::Buffer& info = assignment_.aliases().buffers()[buffer];
  if (info.bytes == 0) return;
  const Type type = kernel::StorageTypeOf(assignment_.dataflow().value(info.first).type);
  builder_.Fence();
  Copy(type, info.bytes / ByteWidth(type), from, to);
  EndStep();
}

void LoopEmitter::Emit(const Computation& computation) {
  for (const Instruction* each : computation.instructions()) Emit(*each);
}

void LoopEmitter::EmitConditional(const Instruction& conditional) {
  const Instruction* selector = conditional.operand(0);
  const int64_t last = std::ssize(conditional.called) - 1;
  const Value chosen = selector->type() == ElementType::kPred
                           ? Cast(Scalar(selector) == 0, Type::kU32)
                           : AtMost(AsUnsigned(Scalar(selector)), last);
  for (int64_t branch = 0; branch <= last; ++branch) {
    builder_.If(chosen == branch, 0.5, [&] { Emit(*conditional.called[branch]); });
  }
}

void LoopEmitter::Emit(const Instruction& instruction) {
  if (instruction.opcode == Opcode::kWhile) {
    return builder_.Loop(100, [&] {
      Emit(*instruction.called[1]);
      builder_.BreakUnless(Scalar(instruction.called[1]->root()) != 0);
      builder_.ReturnIfCancelled();
      Emit(*instruction.called[0]);
    });
  }
  if (instruction.opcode == Opcode::kConditional) return EmitConditional(instruction);
  if (instruction.opcode != Opcode::kCopy && instruction.opcode != Opcode::kFusion) return;

  std::vector<BufferId> buffers;
  for (BufferNumber each : assignment_.BuffersOf(instruction)) buffers.push_back(BufferFor(each));
  if (instruction.opcode == Opcode::kCopy)
    return CopyBuffer(assignment_.BufferOf(&instruction), buffers[0], buffers[1]);
  status_.Update(EmitStage(instruction, buffers));
  EndStep();
}

// Returns whether it made them all.
Value LoopEmitter::EmitBounded(const Instruction& loop, int64_t max_iterations) {
  const kernel::Variable done = builder_.NewVariable(builder_.Bits(Type::kS32, 0));
  builder_.Loop(100, [&] {
    builder_.BreakUnless(builder_.Get(done) < max_iterations);
    Emit(*loop.called[1]);
    builder_.BreakUnless(Scalar(loop.called[1]->root()) != 0);
    builder_.ReturnIfCancelled();
    Emit(*loop.called[0]);
    builder_.Set(done, builder_.Get(done) + 1);
  });
  return builder_.Get(done) == max_iterations;
}

absl::StatusOr<LoopKernel> LoopEmitter::Run(const Instruction& loop,
                                            std::optional<int64_t> max_iterations) && {
  for (ValueId value : assignment_.dataflow().ValuesOf(&loop)) {
    const BufferNumber buffer = assignment_.aliases().BufferOf(value);
    if (!assignment_.dataflow().Defines(&loop, value) && !buffers_.contains(buffer) &&
        ReadsInPlace(assignment_.aliases().buffers()[buffer].bytes)) {
      buffers_[buffer] = Argument(buffer);
    }
  }
  absl::flat_hash_map<BufferNumber, BufferId> homes;
  for (int64_t leaf = 0; leaf < loop.shape.leaf_count(); ++leaf) {
    const BufferNumber buffer = assignment_.BufferOf(&loop, leaf);
    const BufferId fast = BufferFor(buffer);
    if (builder_.buffer(fast).kind == kernel::Buffer::Kind::kArgument || homes.contains(buffer))
      continue;
    CopyBuffer(buffer, homes[buffer] = Argument(buffer), fast);
  }
  if (max_iterations) {
    const Value is_paused = EmitBounded(loop, *max_iterations);
    StoreOnce(builder_.Argument(static_cast<int32_t>(arguments_.size()) + 1, 1),
              Cast(is_paused, kernel::StorageTypeOf(ElementType::kPred)));
  } else {
    Emit(loop);
  }
  for (ValueId value : assignment_.dataflow().ValuesOf(&loop)) {
    const BufferNumber buffer = assignment_.aliases().BufferOf(value);
    if (!assignment_.dataflow().Defines(&loop, value) || !homes.contains(buffer)) continue;
    CopyBuffer(buffer, BufferFor(buffer), homes.at(buffer));
  }
  if (!status_.ok()) return status_;
  return LoopKernel{std::move(builder_).Finish(1), std::move(arguments_)};
}

}  // namespace hlod
