#ifndef HLOD_BACKENDS_CUDA_CODEGEN_PROGRAM_BUILDER_H_
#define HLOD_BACKENDS_CUDA_CODEGEN_PROGRAM_BUILDER_H_

#include "absl/status/status.h"
#include "backends/cuda/target/tuning.h"
#include "backends/program/codegen/program_builder.h"

namespace hlod::cuda {

absl::Status BuildProgram(const ProgramContext& context, const Tuning& tuning);

}  // namespace hlod::cuda

#endif  // HLOD_BACKENDS_CUDA_CODEGEN_PROGRAM_BUILDER_H_
