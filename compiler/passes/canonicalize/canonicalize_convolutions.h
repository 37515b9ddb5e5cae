#ifndef HLOD_COMPILER_PASSES_CANONICALIZE_CANONICALIZE_CONVOLUTIONS_H_
#define HLOD_COMPILER_PASSES_CANONICALIZE_CANONICALIZE_CONVOLUTIONS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/pass_tuning.h"

namespace hlod {

// Gives each convolution that SuitsMatrixProduct the form that AsMatrixProduct takes: the input is
// padded beforehand, and the output features come last. A dilated input, as in the gradient of a
// strided convolution, becomes one plain convolution for each phase, so no hole is multiplied.
absl::StatusOr<bool> CanonicalizeConvolutions(Module& module, const PassTuning& tuning);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_CANONICALIZE_CANONICALIZE_CONVOLUTIONS_H_
