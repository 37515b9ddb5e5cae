#ifndef HLOD_BACKENDS_CUDA_TARGET_CANONICALIZE_DOTS_H_
#define HLOD_BACKENDS_CUDA_TARGET_CANONICALIZE_DOTS_H_

#include "absl/status/statusor.h"
#include "compiler/target/target_description.h"

namespace hlod::cuda {

// Leaves only dots that cuBLASLt takes: AsStridedMatrices of f16, bf16, f32, f64, c64 and c128, and
// some of s8 and f8. Any other becomes a multiply and a reduce.
absl::StatusOr<bool> CanonicalizeDots(Module& module, const PassTuning& tuning);
absl::Status VerifyDots(const Module& module, const TargetDescription& target);

}  // namespace hlod::cuda

#endif  // HLOD_BACKENDS_CUDA_TARGET_CANONICALIZE_DOTS_H_
