// A stack is an element of a loop's state that only collects results, as those of a `scan`: each
// iteration writes another row of it, the loop writes them all, and nothing in the loop reads it.

#ifndef HLOD_COMPILER_PASSES_LOOPS_STACKS_H_
#define HLOD_COMPILER_PASSES_LOOPS_STACKS_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/passes/loops/loop_rewrite.h"
#include "compiler/target/pass_tuning.h"

namespace hlod {

// The elements of the state that are stacks.
std::vector<int64_t> FindStacks(const Loop& loop);

// A stack of a row that never changes => broadcast(row), after the loop.
//
// JAX's gradient of a `scan` saves such rows for the backward loop, whole weight matrices too.
absl::StatusOr<bool> BroadcastInvariantStacks(Module& module);

// Starts each large stack as memory that nothing has filled. No pass that merges or moves
// instructions may follow, or the stacks would be copies of one array.
absl::StatusOr<bool> AllocateStacks(Module& module, const PassTuning& tuning);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_LOOPS_STACKS_H_
