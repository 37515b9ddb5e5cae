#ifndef HLOD_COMPILER_PASSES_CANONICALIZE_REDUCE_TINY_SCATTERS_H_
#define HLOD_COMPILER_PASSES_CANONICALIZE_REDUCE_TINY_SCATTERS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/pass_tuning.h"

namespace hlod {

// scatter(x, indices, updates) => x + reduce(select(indices == iota, updates, identity))
//
// For scalar updates of a vector that fits a few registers, as in the gradient of an effect for
// each group. Comparing each index with every place is then faster than a load and a store.
absl::StatusOr<bool> ReduceTinyScatters(Module& module, const PassTuning& tuning);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_CANONICALIZE_REDUCE_TINY_SCATTERS_H_
