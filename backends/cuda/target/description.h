#ifndef HLOD_BACKENDS_CUDA_TARGET_DESCRIPTION_H_
#define HLOD_BACKENDS_CUDA_TARGET_DESCRIPTION_H_

#include "backends/cuda/target/tuning.h"
#include "compiler/target/target_description.h"

namespace hlod::cuda {

TargetDescription Describe(const Tuning& tuning = {});

}  // namespace hlod::cuda

#endif  // HLOD_BACKENDS_CUDA_TARGET_DESCRIPTION_H_
