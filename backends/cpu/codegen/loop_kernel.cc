#include "backends/cpu/codegen/loop_kernel.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "backends/cpu/codegen/stage_kernel.h"
#include "compiler/analysis/call_graph.h"
#include "compiler/kernel/element.h"
#include "compiler/kernel/operators.h"

namespace hlod::cpu {
namespace {

using kernel::BufferId;
using kernel::Index;
using kernel::Type;
using kernel::Value;

constexpr int64_t kMaxInstructions = 1500;
constexpr double kMaxStageWork = 40'000;
constexpr double kMaxTypicalWork = 2'000;  // The median stage's.
constexpr int64_t kMaxLocalBytes = 256;

struct Census {
  int64_t instructions = 0;
  std::vector<double> work;
};

bool Count(const Instruction& instruction, Census& census) {
  if (++census.instructions > kMaxInstructions) return false;
  if (IsControlFlow(instruction)) {
    return std::ranges::all_of(instruction.called, [&](const Computation* callee) {
      return std::ranges::all_of(callee->instructions(),
                                 [&](auto* x) { return Count(*x, census); });
    });
  }
  if (IsLoopFusion(instruction)) {
    const Computation& fused = *instruction.called[0];
    const Stage stage = AnalyzeStage(fused);
    double work = EstimateWork(instruction);
    if (stage.kind == StageKind::kUpdate) {
      const Instruction& hero = *stage.heroes[0];
      const Instruction* update =
          hero.opcode == Opcode::kScatter ? hero.operands.back() : hero.operand(1);
      work += static_cast<double>(update->shape.element_count() -
                                  hero.operand(0)->shape.element_count());
    }
    census.instructions += fused.size();
    census.work.push_back(work);
    return work <= kMaxStageWork;
  }
  return OnlyForwards(instruction) || instruction.opcode == Opcode::kParameter ||
         instruction.opcode == Opcode::kConstant || instruction.opcode == Opcode::kCopy;
}

class LoopEmitter {
 public:
  LoopEmitter(const Instruction& loop, const BufferAssignment& assignment,
              const kernel::Traits& traits)
      : loop_(loop), assignment_(assignment), builder_(traits), algebra_(builder_) {
    builder_.set_cancel_flag(builder_.Argument(0, 1));
  }

  absl::StatusOr<LoopKernel> Run() &&;

 private:
  BufferId Argument(BufferNumber buffer);
  BufferId BufferFor(BufferNumber buffer);
  BufferId BufferFor(const Instruction* value, int64_t leaf = 0) {
    return BufferFor(assignment_.BufferOf(value, leaf));
  }
  Value Scalar(const Instruction* value);
  void Copy(BufferNumber buffer, BufferId from, BufferId to);
  void Emit(const Computation& computation);
  void Emit(const Instruction& instruction);
  void EmitConditional(const Instruction& conditional);

  const Instruction& loop_;
  const BufferAssignment& assignment_;
  kernel::Builder builder_;
  kernel::IndexAlgebra algebra_;

  std::vector<BufferNumber> arguments_;
  absl::flat_hash_map<BufferNumber, BufferId> buffers_;
  absl::Status status_;
};

BufferId LoopEmitter::Argument(BufferNumber buffer) {
  arguments_.push_back(buffer);
  return builder_.Argument(static_cast<int32_t>(arguments_.size()),
                           assignment_.aliases().buffers()[buffer].bytes);
}

BufferId LoopEmitter::BufferFor(BufferNumber buffer) {
  const auto [entry, is_new] = buffers_.try_emplace(buffer);
  if (!is_new) return entry->second;
  const int64_t bytes = assignment_.aliases().buffers()[buffer].bytes;
  const bool is_constant = assignment_.LocationOf(buffer).space == Location::Space::kConstant;
  return entry->second =
             bytes <= kMaxLocalBytes && !is_constant ? builder_.Local(bytes) : Argument(buffer);
}

Value LoopEmitter::Scalar(const Instruction* value) {
  builder_.Fence();
  return algebra_.Load(kernel::StorageTypeOf(value->type()), BufferFor(value), 0);
}

// In the elements' own type, so that a local can become registers of that type.
void LoopEmitter::Copy(BufferNumber buffer, BufferId from, BufferId to) {
  const AliasAnalysis::Buffer& info = assignment_.aliases().buffers()[buffer];
  if (info.bytes == 0) return;
  const Type type = kernel::StorageTypeOf(assignment_.dataflow().value(info.first).type);
  const int64_t count = info.bytes / ByteWidth(type);
  const int lanes = count < 4 ? 1 : builder_.traits().vector_bytes / ByteWidth(type);
  auto move = [&](const Index& first, int width) {
    const Index at = first + algebra_.Lane(width);
    algebra_.Store(to, at, algebra_.Load(type, from, at));
  };
  builder_.Fence();
  if (info.bytes > kMaxLocalBytes) {
    algebra_.For(count / lanes, [&](const Index& trip) { move(trip * lanes, lanes); });
  } else {
    for (int64_t first = 0; first + lanes <= count; first += lanes) move(first, lanes);
  }
  if (count % lanes != 0) move(count - count % lanes, static_cast<int>(count % lanes));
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
  switch (instruction.opcode) {
    case Opcode::kWhile:
      return builder_.Loop(100, [&] {
        Emit(*instruction.called[1]);
        builder_.BreakUnless(Scalar(instruction.called[1]->root()) != 0);
        builder_.ReturnIfCancelled();
        Emit(*instruction.called[0]);
      });
    case Opcode::kConditional:
      return EmitConditional(instruction);
    case Opcode::kCopy: {
      const BufferId from = BufferFor(instruction.operand(0));
      return Copy(assignment_.BufferOf(&instruction), from, BufferFor(&instruction));
    }
    case Opcode::kFusion: {
      std::vector<StageBuffer> buffers;
      for (const Instruction* operand : instruction.operands)
        buffers.push_back({BufferFor(operand)});
      for (int64_t leaf = 0; leaf < instruction.shape.leaf_count(); ++leaf) {
        buffers.push_back({BufferFor(&instruction, leaf)});
      }
      const StageEmitter emitter(*instruction.called[0]);
      return status_.Update(
          EmitStage(emitter, algebra_, buffers, {.serial = true, .embedded = true}).status());
    }
    default:
      return;
  }
}

absl::StatusOr<LoopKernel> LoopEmitter::Run() && {
  absl::flat_hash_map<BufferNumber, BufferId> homes;
  for (int64_t leaf = 0; leaf < loop_.shape.leaf_count(); ++leaf) {
    const BufferNumber buffer = assignment_.BufferOf(&loop_, leaf);
    const BufferId local = BufferFor(buffer);
    if (builder_.buffer(local).kind != kernel::Buffer::Kind::kLocal || homes.contains(buffer))
      continue;
    Copy(buffer, homes[buffer] = Argument(buffer), local);
  }
  Emit(loop_);
  for (ValueId value : assignment_.dataflow().ValuesOf(&loop_)) {
    const BufferNumber buffer = assignment_.aliases().BufferOf(value);
    if (!assignment_.dataflow().Defines(&loop_, value) || !homes.contains(buffer)) continue;
    Copy(buffer, BufferFor(buffer), homes.at(buffer));
  }
  if (!status_.ok()) return status_;
  return LoopKernel{std::move(builder_).Finish(1), std::move(arguments_)};
}

}  // namespace

bool FitsOneKernel(const Instruction& loop) {
  Census census;
  if (loop.shape.leaf_count() > kMaxInstructions || !Count(loop, census)) return false;
  std::ranges::sort(census.work);
  return census.work.empty() || census.work[census.work.size() / 2] <= kMaxTypicalWork;
}

absl::StatusOr<LoopKernel> BuildLoopKernel(const Instruction& loop,
                                           const BufferAssignment& assignment,
                                           const kernel::Traits& traits) {
  return LoopEmitter(loop, assignment, traits).Run();
}

}  // namespace hlod::cpu
