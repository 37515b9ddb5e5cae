#ifndef HLOD_COMPILER_PASSES_LOOPS_UNROLL_LOOPS_H_
#define HLOD_COMPILER_PASSES_LOOPS_UNROLL_LOOPS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/pass_tuning.h"

namespace hlod {

// Writes out each trip of a loop that makes a few trips of cheap elementwise work, such as the
// rounds of a hash. The trips then fuse into one pass over the arrays, and their constants fold.
absl::StatusOr<bool> UnrollLoops(Module& module, const PassTuning& tuning);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_LOOPS_UNROLL_LOOPS_H_
