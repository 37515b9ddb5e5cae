#ifndef HLOD_COMPILER_PASSES_LOOPS_HOIST_LOOP_INVARIANTS_H_
#define HLOD_COMPILER_PASSES_LOOPS_HOIST_LOOP_INVARIANTS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/pass_tuning.h"

namespace hlod {

// Moves work that is the same in every trip before its loop, and passes the results through the
// state. It leaves side effects, control flow, and what costs nothing once fused but would take
// memory outside: broadcasts, iotas, views, and cheap values much larger than their inputs.
absl::StatusOr<bool> HoistLoopInvariants(Module& module, const PassTuning& tuning);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_LOOPS_HOIST_LOOP_INVARIANTS_H_
