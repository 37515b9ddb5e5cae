#ifndef HLOD_COMPILER_PASSES_LOOPS_SINK_SUMS_H_
#define HLOD_COMPILER_PASSES_LOOPS_SINK_SUMS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/pass_tuning.h"

namespace hlod {

// total + conditional(zeros with small updates) => conditional(total + zeros with small updates)
// total + while(zeros, adding small updates)    => while(total, adding small updates)
//
// Those are the gradients of reads in a branch or an inner loop. ShrinkSums then finds each sum
// beside its update, and no array of zeros is made.
absl::StatusOr<bool> SinkSums(Module& module, const PassTuning& tuning);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_LOOPS_SINK_SUMS_H_
