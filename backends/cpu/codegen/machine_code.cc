#include "backends/cpu/codegen/machine_code.h"

#include <functional>
#include <string>
#include <utility>

#include "backends/cpu/codegen/cost_model.h"
#include "backends/cpu/codegen/cpu_function.h"
#include "backends/cpu/codegen/link.h"
#include "backends/cpu/select/quick_passes.h"
#include "backends/cpu/target/description.h"
#include "compiler/base/status_macros.h"

namespace hlod::cpu {

CodeGenerator GeneratorFor(Isa isa, const Tuning& tuning) {
  auto add_function = [isa](const kernel::Kernel& kernel, llvm::Module& module) {
    AddFunction(kernel, isa, module);
  };
  auto finish = [traits = Describe(isa, tuning).features,
                 least_cycles = static_cast<double>(tuning.least_reported_cycles)](
                    const kernel::Kernel& kernel,
                    std::string_view object) -> absl::StatusOr<CompiledKernel> {
    HLOD_ASSIGN_OR_RETURN(std::string image, LinkImage(object));
    return CompiledKernel{std::move(image), kernel.tasks,
                          std::max(EstimateCost(kernel, traits).cycles, least_cycles)};
  };
  return {{.triple = "x86_64-unknown-linux-gnu",
           .processor = std::string(BestWithin(isa).processor),
           .add_function = add_function,
           .new_quick_passes =
               !isa.Has(Isa::kAvx2) || tuning.uses_own_selector == 0 ? nullptr : NewQuickPasses},
          finish};
}

}  // namespace hlod::cpu
