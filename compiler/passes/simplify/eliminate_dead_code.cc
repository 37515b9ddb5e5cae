#include "compiler/passes/simplify/eliminate_dead_code.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "compiler/hlo/walk.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {

bool RemoveDeadInstructions(Computation& computation, const SideEffects& effects) {
  std::vector<bool> live(computation.size());
  live[computation.root()->id] = true;
  std::vector<Instruction*> kept;
  for (Instruction* each : WalkBackwards(computation)) {
    if (!live[each->id] && each->opcode != Opcode::kParameter && !effects.Has(*each)) continue;
    kept.push_back(each);
    for (const Instruction* operand : each->operands) live[operand->id] = true;
    for (const Instruction* before : each->control_predecessors) live[before->id] = true;
  }
  if (std::ssize(kept) == computation.size()) return false;
  std::ranges::reverse(kept);
  Reorder(computation, kept);
  return true;
}

absl::StatusOr<bool> EliminateDeadCode(Module& module) {
  const SideEffects effects(module);
  bool changed = false;
  for (Computation* computation : module.PostOrder()) {
    changed |= RemoveDeadInstructions(*computation, effects);
  }
  return module.RemoveUnusedComputations() || changed;
}

}  // namespace hlod
