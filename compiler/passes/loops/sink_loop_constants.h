#ifndef HLOD_COMPILER_PASSES_LOOPS_SINK_LOOP_CONSTANTS_H_
#define HLOD_COMPILER_PASSES_LOOPS_SINK_LOOP_CONSTANTS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/pass_tuning.h"

namespace hlod {

// Moves small constants, iotas and broadcasts that a loop passes through into its body and
// condition, where they fold and fuse. PruneLoopState then drops them from the state.
absl::StatusOr<bool> SinkLoopConstants(Module& module, const PassTuning& tuning);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_LOOPS_SINK_LOOP_CONSTANTS_H_
