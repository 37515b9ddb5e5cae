#include "backends/llvm/compile_phases.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "compiler/base/status_macros.h"
#include "google/protobuf/message_lite.h"

namespace hlod {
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
    if (!computation->Contains(Opcode::kCopy)) continue;
    copies += std::ranges::count(computation->instructions(), Opcode::kCopy, &Instruction::opcode);
  }
  return copies;
}

}  // namespace

absl::StatusOr<CompiledProgram> CompileInPhases(Module& module, const CompileOptions& options,
                                                const BackendPhases& backend) {
  CompiledProgram compiled;
  PhaseClock clock(options, compiled.phases);

  clock.Start("optimize");
  module.NumberOrigins();
  PassManager passes(
      {options.verify_passes, options.dump, options.cancel, options.on_change, backend.tuning});
  HLOD_RETURN_IF_ERROR(RunPipeline(module, passes, backend.hardware));

  clock.Start("assign-buffers");
  const BufferAssignment assignment(module);

  clock.Start("plan");
  KernelSet kernels(backend.kernel_target, options);
  HLOD_RETURN_IF_ERROR(backend.plan(assignment, kernels));

  clock.Start("generate");
  HLOD_ASSIGN_OR_RETURN(compiled.compiled_kernels, kernels.Compile());

  clock.Start("link");
  compiled.kernels = backend.link(kernels);
  if (!backend.program->SerializeToString(&compiled.program)) {
    return absl::ResourceExhaustedError("the program with its constants is larger than 2 GiB");
  }
  clock.Stop();

  compiled.aliases = module.donations();
  compiled.copies = CountCopies(assignment.dataflow());
  return compiled;
}

}  // namespace hlod
