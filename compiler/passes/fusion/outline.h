// Turns groups of instructions into fusions. Both levels of fusion end with this.

#ifndef HLOD_COMPILER_PASSES_FUSION_OUTLINE_H_
#define HLOD_COMPILER_PASSES_FUSION_OUTLINE_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/analysis/ordered_graph.h"
#include "compiler/hlo/module.h"

namespace hlod {

struct FusionGroup {
  std::vector<Instruction*> members;  // In order. An instruction may be in several groups.
  std::vector<Instruction*> outputs;  // The members that the fusion computes for all who need them.
  FusionKind kind = FusionKind::kLoop;
  Tiling tiling;
};

// An instruction that stays, or else a group.
struct OutlineStep {
  Instruction* instruction = nullptr;
  FusionGroup group;
};

// Rebuilds `computation` from `order`, and shows each fusion to `on_fusion` as it is made.
void Outline(
    Module& module, Computation& computation, const std::vector<OutlineStep>& order,
    absl::FunctionRef<void(Instruction&)> on_fusion = [](Instruction&) {});

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_FUSION_OUTLINE_H_
