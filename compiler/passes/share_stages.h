#ifndef HLOD_COMPILER_PASSES_SHARE_STAGES_H_
#define HLOD_COMPILER_PASSES_SHARE_STAGES_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"

namespace hlod {

// The steps of an unrolled loop give fusions that differ only in a few constants, or in where they
// slice an array. This passes those in as operands, so that one kernel serves them all.
absl::StatusOr<bool> ShareStages(Module& module);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_SHARE_STAGES_H_
