#ifndef HLOD_COMPILER_PASSES_CANONICALIZE_SPLIT_REDUCTIONS_H_
#define HLOD_COMPILER_PASSES_CANONICALIZE_SPLIT_REDUCTIONS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/pass_tuning.h"

namespace hlod {

// Turns a large reduction over leading dimensions into one over each of a fixed number of parts,
// and one over the partial results. The first then runs on all threads, in tiles with its
// producers, and gives the same bits however many threads there are.
absl::StatusOr<bool> SplitReductions(Module& module, const PassTuning& tuning);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_CANONICALIZE_SPLIT_REDUCTIONS_H_
