#ifndef HLOD_BACKENDS_PROGRAM_CODEGEN_COMPILE_PHASES_H_
#define HLOD_BACKENDS_PROGRAM_CODEGEN_COMPILE_PHASES_H_

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "backends/backend.h"
#include "backends/program/codegen/program_builder.h"

namespace hlod {

// What a native backend brings to a compile.
struct NativeBackend {
  std::string architecture;
  TargetDescription target;
  CodeGenerator generator;

  // Runs its ProgramBuilder.
  std::function<absl::Status(const ProgramContext&)> build;

  // What a run of the finished program allocates.
  std::function<int64_t(const wire::Program&)> temp_bytes = &wire::Program::scratch_bytes;
};

// Optimises the module, assigns buffers, plans, generates and links, and times each of those.
absl::StatusOr<CompiledProgram> CompileInPhases(Module& module, const CompileOptions& options,
                                                const NativeBackend& backend);

}  // namespace hlod

#endif  // HLOD_BACKENDS_PROGRAM_CODEGEN_COMPILE_PHASES_H_
