#ifndef HLOD_COMPILER_PASSES_FUSION_ALTERNATE_BUFFERS_H_
#define HLOD_COMPILER_PASSES_FUSION_ALTERNATE_BUFFERS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/pass_tuning.h"

namespace hlod {

// A stencil cannot write its loop's state while it reads it, so each trip would end in a copy. This
// makes a trip of two, of which the second writes back what the first wrote aside. It takes fused
// loops with a known trip count, so both halves use the same kernels.
absl::StatusOr<bool> AlternateBuffers(Module& module, const PassTuning& tuning);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_FUSION_ALTERNATE_BUFFERS_H_
