#include "compiler/passes/expand/inline_maps.h"

#include "compiler/rewrite/lift.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {

absl::StatusOr<bool> InlineMaps(Module& module) {
  const bool changed = RewriteEach(module, Opcode::kMap, [](Instruction& map, Rewriter& builder) {
    Computation& mapped = *map.called[0];
    return CanLift(mapped) ? ApplyToArrays(mapped, map.operands, builder) : nullptr;
  });
  if (changed) module.RemoveUnusedComputations();
  return changed;
}

}  // namespace hlod
