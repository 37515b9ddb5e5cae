#include "backends/cpu/codegen/cpu_compiler.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

#include "backends/cpu/codegen/kernel_set.h"
#include "backends/cpu/codegen/program_builder.h"
#include "backends/cpu/runtime/core_count.h"
#include "backends/cpu/runtime/isa.h"
#include "compiler/base/status_macros.h"
#include "compiler/hlo/parser.h"
#include "compiler/passes/pipeline.h"

namespace hlod::cpu {
namespace {

class PhaseClock {
 public:
  PhaseClock(const CompileOptions& options, std::vector<PhaseTime>& phases)
      : options_(options), phases_(phases) {}

  void Start(const char* name) {
    Stop();
    phases_.push_back({name});
    if (options_.on_phase) options_.on_phase(name);
  }

  void Stop() {
    const auto now = std::chrono::steady_clock::now();
    const std::chrono::duration<double> elapsed = now - std::exchange(start_, now);
    if (!phases_.empty()) phases_.back().seconds += elapsed.count();
  }

 private:
  const CompileOptions& options_;
  std::vector<PhaseTime>& phases_;
  std::chrono::steady_clock::time_point start_;
};

int64_t CountCopies(const Dataflow& dataflow) {
  int64_t copies = 0;
  for (const Computation* computation : dataflow.computations()) {
    copies += std::ranges::count(computation->instructions(), Opcode::kCopy, &Instruction::opcode);
  }
  return copies;
}

}  // namespace

absl::StatusOr<CompiledProgram> Compile(Module module, const CompileOptions& options) {
  Isa isa = HostIsa();
  if (!options.architecture.empty()) {
    HLOD_ASSIGN_OR_RETURN(isa, IsaNamed(options.architecture));
  }
  CompiledProgram compiled;
  PhaseClock clock(options, compiled.phases);

  clock.Start("optimize");
  module.NumberOrigins();
  PassManager passes({options.verify_passes, options.dump, options.cancel});
  HLOD_RETURN_IF_ERROR(RunPipeline(module, passes));

  clock.Start("assign-buffers");
  const BufferAssignment assignment(module);

  clock.Start("plan");
  KernelSet kernels(isa, options);
  wire::Program program;
  program.set_isa(static_cast<uint32_t>(isa));
  HLOD_RETURN_IF_ERROR(BuildProgram(module, assignment, kernels, program));

  clock.Start("generate");
  HLOD_ASSIGN_OR_RETURN(compiled.compiled_kernels, kernels.Compile());

  clock.Start("link");
  compiled.kernels = LinkKernels(kernels, program);
  if (!program.SerializeToString(&compiled.program)) {
    return absl::ResourceExhaustedError("the program with its constants is larger than 2 GiB");
  }
  clock.Stop();

  compiled.aliases = module.donations();
  compiled.temp_bytes = program.scratch_bytes() + program.tile_bytes() * UsableCores();
  compiled.copies = CountCopies(assignment.dataflow());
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
