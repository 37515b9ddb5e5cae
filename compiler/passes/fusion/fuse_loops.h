#ifndef HLOD_COMPILER_PASSES_FUSION_FUSE_LOOPS_H_
#define HLOD_COMPILER_PASSES_FUSION_FUSE_LOOPS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/target_description.h"

namespace hlod {

// Wraps all that kernels compute in loop fusions, each of them one stage (analysis/stage.h). Every
// value that needs a buffer starts a stage, with cheap and once-used operands computed inside it.
// Stages that visit the same elements in the same order are then merged into one with several
// outputs, and stages that are nearly equal are made so (stage_sharer.h). Budgets bound each stage,
// so the work is linear in the module.
absl::StatusOr<bool> FuseLoops(Module& module, const TargetDescription& target);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_FUSION_FUSE_LOOPS_H_
