#ifndef HLOD_COMPILER_PASSES_PIPELINE_H_
#define HLOD_COMPILER_PASSES_PIPELINE_H_

#include <vector>

#include "absl/status/status.h"
#include "compiler/hlo/module.h"
#include "compiler/passes/pass_manager.h"

namespace hlod {

// Takes a verified module to the fused, scheduled form, with its copies, that a backend lowers.
absl::Status RunPipeline(Module& module, PassManager& passes);

// Each pass that runs for the target, once, in the order of the pipeline.
std::vector<Pass> PassesFor(const TargetDescription& target);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_PIPELINE_H_
