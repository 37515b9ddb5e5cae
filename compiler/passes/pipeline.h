#ifndef HLOD_COMPILER_PASSES_PIPELINE_H_
#define HLOD_COMPILER_PASSES_PIPELINE_H_

#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "compiler/hlo/module.h"
#include "compiler/passes/pass_manager.h"

namespace hlod {

// Every pass that can be run by name.
absl::Span<const Pass> AllPasses();

enum class Hardware : uint8_t { kCpu, kGpu };

// Those that RunPipeline may run. Some are listed more than once.
std::vector<Pass> PassesFor(Hardware hardware);

// Takes a verified module to the fused, scheduled form, with its copies, that a backend lowers.
absl::Status RunPipeline(Module& module, PassManager& passes, Hardware hardware = Hardware::kCpu);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_PIPELINE_H_
