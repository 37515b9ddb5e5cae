#ifndef HLOD_BACKENDS_CPU_CODEGEN_STAGE_KERNEL_H_
#define HLOD_BACKENDS_CPU_CODEGEN_STAGE_KERNEL_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/cpu/codegen/emit_stage.h"
#include "backends/cpu/codegen/plan_loops.h"
#include "compiler/kernel/builder.h"

namespace hlod::cpu {

// Plans and emits each nest of a stage. Returns the number of tasks.
absl::StatusOr<int64_t> EmitStage(const StageEmitter& emitter, kernel::IndexAlgebra& algebra,
                                  absl::Span<const StageBuffer> buffers, const Tuning& tuning,
                                  Sharing sharing);

// Whether its kernel takes the cancel flag, before all else.
bool TakesCancelFlag(const Instruction& fusion, const Tuning& tuning);

// The kernel of a loop fusion, which takes its operands and then its results. In a tiled fusion it
// has one task for each tile, and the buffers marked `in_tile` hold one tile.
absl::StatusOr<kernel::Kernel> BuildStageKernel(const Instruction& fusion, const Tiling& tiling,
                                                const std::vector<bool>& in_tile,
                                                const kernel::Traits& traits, const Tuning& tuning);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_CODEGEN_STAGE_KERNEL_H_
