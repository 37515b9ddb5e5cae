#ifndef HLOD_BACKENDS_CUDA_TARGET_CANONICALIZE_CONVOLUTIONS_H_
#define HLOD_BACKENDS_CUDA_TARGET_CANONICALIZE_CONVOLUTIONS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/pass_tuning.h"

namespace hlod::cuda {

// Gives each convolution that SuitsDnn the form that AsDnnConvolution takes: all three arrays have
// their channels first or all last, and padding that cuDNN cannot express is done beforehand. A
// dilated input becomes one plain convolution for each phase.
absl::StatusOr<bool> CanonicalizeConvolutions(Module& module, const PassTuning& tuning);

}  // namespace hlod::cuda

#endif  // HLOD_BACKENDS_CUDA_TARGET_CANONICALIZE_CONVOLUTIONS_H_
