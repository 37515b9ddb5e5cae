#ifndef HLOD_BACKENDS_CPU_CODEGEN_PROGRAM_BUILDER_H_
#define HLOD_BACKENDS_CPU_CODEGEN_PROGRAM_BUILDER_H_

#include "absl/status/status.h"
#include "backends/cpu/target/tuning.h"
#include "backends/program/codegen/program_builder.h"

namespace hlod::cpu {

absl::Status BuildProgram(const ProgramContext& context, const Tuning& tuning);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_CODEGEN_PROGRAM_BUILDER_H_
