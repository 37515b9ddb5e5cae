#include "backends/cuda/codegen/cuda_compiler.h"

#include "backends/cuda/codegen/program_builder.h"
#include "backends/cuda/codegen/ptx.h"
#include "backends/cuda/runtime/architecture.h"
#include "backends/llvm/compile_phases.h"
#include "compiler/base/status_macros.h"

namespace hlod::cuda {

absl::StatusOr<CompiledProgram> Compile(Module&& module, const CompileOptions& options,
                                        const Tuning& tuning) {
  HLOD_ASSIGN_OR_RETURN(const int capability, CapabilityOf(options.architecture));
  wire::Program program;
  program.set_capability(capability);
  auto plan = [&](const BufferAssignment& assignment, KernelSet& kernels) {
    return BuildProgram(module, assignment, tuning, kernels, program);
  };
  auto link = [&](const KernelSet& kernels) { return LinkKernels(kernels, program); };
  HLOD_ASSIGN_OR_RETURN(
      CompiledProgram compiled,
      CompileInPhases(module, options,
                      {Hardware::kGpu, tuning.passes, KernelTargetFor(capability, tuning), plan,
                       link, &program}));
  compiled.temp_bytes = program.scratch_bytes();
  return compiled;
}

}  // namespace hlod::cuda
