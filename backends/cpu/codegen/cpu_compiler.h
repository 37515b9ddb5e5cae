#ifndef HLOD_BACKENDS_CPU_CODEGEN_CPU_COMPILER_H_
#define HLOD_BACKENDS_CPU_CODEGEN_CPU_COMPILER_H_

#include "absl/status/statusor.h"
#include "backends/backend.h"
#include "backends/cpu/target/tuning.h"
#include "compiler/hlo/module.h"

namespace hlod::cpu {

// Compiles a verified module to a program for cpu::Load. Several threads may call it at once.
absl::StatusOr<CompiledProgram> Compile(Module&& module, const CompileOptions& options,
                                        const Tuning& tuning = {});

// Does LLVM's one-time set-up, so that the first compile does not pay for it.
void WarmUpCompiler();

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_CODEGEN_CPU_COMPILER_H_
