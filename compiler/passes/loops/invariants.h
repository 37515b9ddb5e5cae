// The values that are the same in every iteration of a loop, and their way out of it.

#ifndef HLOD_COMPILER_PASSES_LOOPS_INVARIANTS_H_
#define HLOD_COMPILER_PASSES_LOOPS_INVARIANTS_H_

#include <vector>

#include "absl/types/span.h"
#include "compiler/hlo/module.h"
#include "compiler/passes/loops/loop_rewrite.h"

namespace hlod {

// By instruction id of the loop's body or condition: whether it could be computed before the loop.
std::vector<bool> FindInvariants(const Loop& loop, const Computation& computation);

// Computes invariant arrays before the loop, and turns each of those instructions into a read of a
// new element of the state. They must be distinct, and none may be such a read already.
void MoveOutside(Loop& loop, Computation& computation, absl::Span<Instruction* const> values);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_LOOPS_INVARIANTS_H_
