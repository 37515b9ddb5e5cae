#ifndef HLOD_COMPILER_PASSES_LOOPS_PRUNE_LOOP_STATE_H_
#define HLOD_COMPILER_PASSES_LOOPS_PRUNE_LOOP_STATE_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"

namespace hlod {

// Removes the elements of a loop's state that no result, condition or side effect depends on, and
// merges those that are always equal: invariants of one value, and counters that move together.
absl::StatusOr<bool> PruneLoopState(Module& module);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_LOOPS_PRUNE_LOOP_STATE_H_
