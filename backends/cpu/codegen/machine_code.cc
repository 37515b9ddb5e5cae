#include "backends/cpu/codegen/machine_code.h"

#include <functional>
#include <string>
#include <utility>

#include "backends/cpu/codegen/cost_model.h"
#include "backends/cpu/codegen/cpu_function.h"
#include "backends/cpu/codegen/link.h"
#include "backends/cpu/select/quick_passes.h"
#include "compiler/base/status_macros.h"
#include "compiler/target/tuning_key.h"

namespace hlod::cpu {
namespace {

kernel::Traits TraitsOf(Isa isa) {
  if (isa == Isa::kBaseline) return {.vector_bytes = 16};
  return {.vector_bytes = isa == Isa::kAvx512 ? 64 : 32,
          .has_fma = true,
          .has_rounding = true,
          .has_masked_loads = true,
          .has_f16_casts = true};
}

}  // namespace

KernelTarget KernelTargetFor(Isa isa, const Tuning& tuning) {
  kernel::Traits traits = TraitsOf(isa);
  traits.sum_block = tuning.passes.sum_block;
  constexpr const char* kProcessors[] = {"x86-64", "x86-64-v3", "x86-64-v4"};
  auto add_function = [isa](const kernel::Kernel& kernel, llvm::Module& module) {
    AddFunction(kernel, isa, module);
  };
  auto finish = [traits, least_cycles = static_cast<double>(tuning.least_reported_cycles)](
                    const kernel::Kernel& kernel,
                    std::string_view object) -> absl::StatusOr<CompiledKernel> {
    HLOD_ASSIGN_OR_RETURN(std::string image, LinkImage(object));
    return CompiledKernel{std::move(image), kernel.tasks,
                          std::max(EstimateCost(kernel, traits).cycles, least_cycles)};
  };
  return {{.triple = "x86_64-unknown-linux-gnu",
           .processor = kProcessors[static_cast<int>(isa)],
           .add_function = add_function,
           .new_quick_passes =
               isa == Isa::kBaseline || tuning.uses_own_selector == 0 ? nullptr : NewQuickPasses},
          traits,
          finish,
          TuningKey(tuning)};
}

}  // namespace hlod::cpu
