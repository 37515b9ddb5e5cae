#include "backends/cpu/codegen/cpu_compiler.h"

#include <utility>

#include "backends/cores.h"
#include "backends/cpu/codegen/machine_code.h"
#include "backends/cpu/codegen/program_builder.h"
#include "backends/cpu/runtime/isa.h"
#include "backends/cpu/runtime/kept_operands.h"
#include "backends/llvm/compile_phases.h"
#include "backends/llvm/kernel_set.h"
#include "compiler/base/status_macros.h"
#include "compiler/hlo/parser.h"

namespace hlod::cpu {
absl::StatusOr<CompiledProgram> Compile(Module&& module, const CompileOptions& options,
                                        const Tuning& tuning) {
  Isa isa = HostIsa();
  if (!options.architecture.empty()) {
    HLOD_ASSIGN_OR_RETURN(isa, IsaNamed(options.architecture));
  }
  google::protobuf::Arena arena;
  wire::Program& program = *google::protobuf::Arena::Create<wire::Program>(&arena);
  program.set_isa(static_cast<uint32_t>(isa));
  auto plan = [&](const BufferAssignment& assignment, KernelSet& kernels) {
    return BuildProgram(module, assignment, tuning, kernels, program);
  };
  auto link = [&](const KernelSet& kernels) { return LinkKernels(kernels, program); };
  HLOD_ASSIGN_OR_RETURN(CompiledProgram compiled,
                        CompileInPhases(module, options,
                                        {Hardware::kCpu, tuning.passes,
                                         KernelTargetFor(isa, tuning), plan, link, &program}));
  compiled.temp_bytes =
      program.scratch_bytes() +
      (program.tile_bytes() + KeptOperands(program, UsableCores()).bytes()) * UsableCores();
  return compiled;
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
