#ifndef HLOD_COMPILER_PASSES_LOOPS_REMOVE_SHORT_LOOPS_H_
#define HLOD_COMPILER_PASSES_LOOPS_REMOVE_SHORT_LOOPS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"

namespace hlod {

// Replaces a loop that makes no trip with its first state, and one that makes one with its body.
absl::StatusOr<bool> RemoveShortLoops(Module& module);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_LOOPS_REMOVE_SHORT_LOOPS_H_
