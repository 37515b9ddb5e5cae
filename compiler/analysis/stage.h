// A stage is the computation of a loop fusion: one loop nest, with all else computed on the way.
// This says what that nest has to do, and leaves its order to a backend.

#ifndef HLOD_COMPILER_ANALYSIS_STAGE_H_
#define HLOD_COMPILER_ANALYSIS_STAGE_H_

#include <cstdint>
#include <vector>

#include "compiler/hlo/module.h"
#include "compiler/target/pass_tuning.h"

namespace hlod {

// A reduction of this many terms or fewer is an expression, not a loop.
inline constexpr int64_t kMaxUnrolledTerms = 9;

enum class StageKind : uint8_t {
  kMap,          // Outputs of one element count, each element on its own.
  kReduce,       // Reductions over the same axes. Outputs are as large as their inputs or results.
  kScan,         // One running reduction.
  kConcatenate,  // One concatenation, written part by part.
  kUpdate,       // One dynamic-update-slice or scatter, in the buffers of its first operands.
};

// The kind of the stage whose outputs `instruction` computes last.
StageKind StageKindOf(const Instruction& instruction);

struct Stage {
  // Then all of its heroes are, and they have one type.
  bool is_pinned() const { return !heroes.empty() && heroes[0]->pinned; }

  StageKind kind = StageKind::kMap;
  std::vector<const Instruction*> outputs;  // One for each leaf of the result.

  // The instructions that give the stage its kind: none for a map, and one unless it reduces.
  std::vector<const Instruction*> heroes;
};

Stage AnalyzeStage(const Computation& fused);

inline bool IsTiledFusion(const Instruction& instruction) {
  return instruction.opcode == Opcode::kFusion &&
         instruction.attributes().fusion_kind == FusionKind::kTiled;
}

inline bool IsLoopFusion(const Instruction& instruction) {
  return instruction.opcode == Opcode::kFusion && !IsTiledFusion(instruction);
}

// The root's operands if it is a tuple, or else the root.
std::vector<const Instruction*> OutputsOf(const Computation& fused);

// The sizes of the first leaf of a result, which within a stage are those of every leaf.
const Dims& LeafSizes(const Instruction& instruction);
inline int64_t ElementCount(const Instruction& instruction) {
  return Product(LeafSizes(instruction));
}

// How many arrays a dynamic-update-slice or scatter updates; they are its first operands.
inline int64_t DestinationCount(const Instruction& update) { return update.shape.leaf_count(); }

// Whether an instruction is or holds a `while`, so that its kernel takes the cancel flag.
bool PollsCancelFlag(const Instruction& instruction);

// Those of the first output, or of an update's new values.
int64_t ElementsWritten(const Stage& stage);

// A rough count of the scalar operations that an instruction takes, with what it calls once.
double EstimateWork(const Instruction& instruction, const PassTuning::Costs& costs);

// A rough count of the operations in the kernel of a loop fusion.
int64_t CodeSizeOf(const Instruction& fusion, const PassTuning::Costs& costs);

}  // namespace hlod

#endif  // HLOD_COMPILER_ANALYSIS_STAGE_H_
