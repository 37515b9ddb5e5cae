#include "backends/cuda/codegen/cuda_compiler.h"

#include "backends/cuda/codegen/assembler.h"
#include "backends/cuda/codegen/program_builder.h"
#include "backends/cuda/codegen/ptx.h"
#include "backends/cuda/runtime/architecture.h"
#include "backends/cuda/target/description.h"
#include "backends/program/codegen/compile_phases.h"
#include "compiler/base/status_macros.h"

namespace hlod::cuda {

absl::StatusOr<CompiledProgram> Compile(Module&& module, const CompileOptions& options,
                                        Tuning tuning) {
  HLOD_ASSIGN_OR_RETURN(const int capability, CapabilityOf(options.architecture));
  tuning.passes.products.takes_f8 = capability >= 89 ? 1 : 0;
  return CompileInPhases(
      module, options,
      {.architecture = options.architecture,
       .target = Describe(tuning),
       .generator = GeneratorFor(capability, tuning.assembles != 0 && HasAssembler()),
       .build = [&](const ProgramContext& context) { return BuildProgram(context, tuning); }});
}

}  // namespace hlod::cuda
