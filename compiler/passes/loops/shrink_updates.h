#ifndef HLOD_COMPILER_PASSES_LOOPS_SHRINK_UPDATES_H_
#define HLOD_COMPILER_PASSES_LOOPS_SHRINK_UPDATES_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/pass_tuning.h"

namespace hlod {

// total + update(zeros, u) => update(total, read(total) + u)
//
// That is the gradient of reading a part of an array. Beside the update, a -0 stays -0.
absl::StatusOr<bool> ShrinkSums(Module& module, const PassTuning& tuning);

// select(p, update(x, u), x) => update(x, select(read(p), u, read(x)))
//
// That is a guarded update, and what `vmap` makes of a loop or a branch. Either side may be a chain
// of updates.
absl::StatusOr<bool> ShrinkSelects(Module& module, const PassTuning& tuning);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_LOOPS_SHRINK_UPDATES_H_
