// The kernels of loop fusions: one for each launch of a stage, or one for a whole loop of stages.

#ifndef HLOD_BACKENDS_CUDA_CODEGEN_STAGE_KERNEL_H_
#define HLOD_BACKENDS_CUDA_CODEGEN_STAGE_KERNEL_H_

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "backends/cuda/codegen/schedule.h"
#include "backends/llvm/loop_emitter.h"

namespace hlod::cuda {

// For each buffer, whether none of the others lies at its place, as a result may over an operand.
std::vector<bool> WhichAreExclusive(absl::Span<const BufferNumber> buffers,
                                    const BufferAssignment& assignment);

absl::Status EmitLaunch(const Instruction& fusion, const Schedule::Launch& launch, Grid& grid,
                        std::vector<kernel::Array> arrays, kernel::BufferId workspace);

// How a stage's kernel is given its operands and results.
struct StageArguments {
  std::vector<bool> is_exclusive;
  int64_t workspace_bytes = 0;

  // With several, the launch's `begin` is the number of its tile, and of some arrays only that is
  // there.
  int64_t tiles = 1;
  std::vector<bool> is_in_tile;
};

// It takes the fusion's operands and results, then the workspace, then the cancel flag if the
// fusion PollsCancelFlag.
absl::StatusOr<kernel::Kernel> BuildStageKernel(const Instruction& fusion,
                                                const Schedule::Launch& launch,
                                                const StageArguments& arguments,
                                                const kernel::Traits& traits);

// Whether one block would do the loop's steps in less time than it takes to launch them.
// Each loop inside it must have a known, small number of iterations.
bool FitsOneBlock(const Instruction& loop, const Tuning& tuning);

// For such a loop. See Tuning::max_steps_per_launch.
int64_t IterationsPerLaunch(const Instruction& loop, const Tuning& tuning);

// Barriers stand between the steps, and small buffers live in shared memory. For `max_iterations`,
// see LoopEmitter::Run.
absl::StatusOr<LoopKernel> BuildLoopKernel(const Instruction& loop,
                                           std::optional<int64_t> max_iterations,
                                           const BufferAssignment& assignment, const Tuning& tuning,
                                           const kernel::Traits& traits);

}  // namespace hlod::cuda

#endif  // HLOD_BACKENDS_CUDA_CODEGEN_STAGE_KERNEL_H_
