#ifndef HLOD_COMPILER_PASSES_CANONICALIZE_SPLIT_SCATTERS_H_
#define HLOD_COMPILER_PASSES_CANONICALIZE_SPLIT_SCATTERS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/pass_tuning.h"

namespace hlod {

// Turns a scatter that combines many updates into a small array, such as a histogram, into a batch
// of scatters, each of a part of the updates into an array of its own, and a reduction of those.
// The batch then runs on all threads, and gives the same bits however many threads there are.
absl::StatusOr<bool> SplitScatters(Module& module, const PassTuning& tuning);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_CANONICALIZE_SPLIT_SCATTERS_H_
