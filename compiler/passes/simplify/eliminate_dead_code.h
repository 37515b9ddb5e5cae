#ifndef HLOD_COMPILER_PASSES_SIMPLIFY_ELIMINATE_DEAD_CODE_H_
#define HLOD_COMPILER_PASSES_SIMPLIFY_ELIMINATE_DEAD_CODE_H_

#include "absl/status/statusor.h"
#include "compiler/analysis/call_graph.h"
#include "compiler/hlo/module.h"

namespace hlod {

// Removes the instructions that neither a root nor a side effect needs, other than parameters, and
// then the computations that nothing calls.
absl::StatusOr<bool> EliminateDeadCode(Module& module);

// The first half of that, for one computation.
bool RemoveDeadInstructions(Computation& computation, const SideEffects& effects);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_SIMPLIFY_ELIMINATE_DEAD_CODE_H_
