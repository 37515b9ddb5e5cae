#include "backends/cpu/codegen/cpu_compiler.h"

#include <utility>

#include "backends/cores.h"
#include "backends/cpu/codegen/machine_code.h"
#include "backends/cpu/codegen/program_builder.h"
#include "backends/cpu/runtime/isa.h"
#include "backends/cpu/runtime/routines/kept_operands.h"
#include "backends/cpu/target/description.h"
#include "backends/program/codegen/compile_phases.h"
#include "compiler/base/status_macros.h"
#include "compiler/hlo/text/parser.h"

namespace hlod::cpu {

absl::StatusOr<CompiledProgram> Compile(Module&& module, const CompileOptions& options,
                                        const Tuning& tuning) {
  Isa isa = HostIsa();
  if (!options.architecture.empty()) {
    HLOD_ASSIGN_OR_RETURN(isa, IsaNamed(options.architecture));
  }
  auto temp_bytes = [isa](const wire::Program& program) {
    const int64_t kept_bytes = KeptOperands(program, isa, UsableCores()).bytes();
    return program.scratch_bytes() + (program.tile_bytes() + kept_bytes) * UsableCores();
  };
  return CompileInPhases(
      module, options,
      {.architecture = std::string(NameOf(isa)),
       .target = Describe(isa, tuning),
       .generator = GeneratorFor(isa, tuning),
       .build = [&](const ProgramContext& context) { return BuildProgram(context, tuning); },
       .temp_bytes = temp_bytes});
}

// Compiles as many kernels as it takes for each core to set up a code generator.
void WarmUpCompiler() {
  absl::StatusOr<Module> module = ParseModule(R"(
    sum { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }
    ENTRY main {
      x = f32[64,100] parameter(0)
      zero = f32[] constant(0)
      e = f32[64,100] exponential(x)
      rows = f32[64] reduce(e, zero), dimensions={1}, to_apply=sum
      columns = f32[100] reduce(x, zero), dimensions={0}, to_apply=sum
      t = f32[100,64] transpose(x), dimensions={1,0}
      ROOT all = (f32[64], f32[100], f32[100,64]) tuple(rows, columns, t)
    })");
  if (module.ok()) Compile(*std::move(module), {.use_cache = false}).IgnoreError();
}

}  // namespace hlod::cpu
