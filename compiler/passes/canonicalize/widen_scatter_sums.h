#ifndef HLOD_COMPILER_PASSES_CANONICALIZE_WIDEN_SCATTER_SUMS_H_
#define HLOD_COMPILER_PASSES_CANONICALIZE_WIDEN_SCATTER_SUMS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/pass_tuning.h"

namespace hlod {

// A scatter adds its updates one after another, so an f32 element that gets very many of them
// drifts. This has such a scatter, a weighted histogram for example, add in f64.
absl::StatusOr<bool> WidenScatterSums(Module& module, const PassTuning& tuning);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_CANONICALIZE_WIDEN_SCATTER_SUMS_H_
