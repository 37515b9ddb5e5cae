// How the elements of a stage are shared among a GPU's threads.

#ifndef HLOD_BACKENDS_CUDA_CODEGEN_SCHEDULE_H_
#define HLOD_BACKENDS_CUDA_CODEGEN_SCHEDULE_H_

#include <functional>
#include <vector>

#include "backends/cuda/codegen/grid.h"
#include "backends/cuda/target/tuning.h"
#include "compiler/kernel/stage_lowering.h"

namespace hlod::cuda {

// The launches that compute a stage, one after another. They pass values on in a workspace.
struct Schedule {
  using Launch = std::function<void(Grid&, kernel::StageLowering&, kernel::BufferId workspace)>;

  std::vector<Launch> launches;
  int64_t workspace_bytes = 0;
};

struct ScheduleRequest {
  const Instruction& fusion;
  const Stage& stage;
  const Tuning& tuning;

  // In a grid of one block. The schedule then has at most one launch, and no workspace.
  bool is_embedded;

  // A map or a reduction may be asked for only one of so many equal runs of its results.
  int64_t tiles = 1;

  int64_t ample_threads() const { return is_embedded ? kThreads : tuning.ample_threads; }

  // How many adjacent elements, out of a run of `count`, one thread should load at a time.
  int LanesFor(int64_t count) const;
};

// The schedule refers to the fusion, but to nothing else in the request.
Schedule ScheduleStage(const ScheduleRequest& request);

// The parts of that, for stages that are not empty.
Schedule ScheduleMap(const ScheduleRequest& request);
Schedule ScheduleReduce(const ScheduleRequest& request);
Schedule ScheduleScan(const ScheduleRequest& request);
Schedule ScheduleScatter(const ScheduleRequest& request);

// Those of a fusion's operands, then of its results.
std::vector<Shape> ShapesOfBuffers(const Instruction& fusion);

// The types of the leaves of its result.
Types LeafTypes(const Instruction& instruction);

}  // namespace hlod::cuda

#endif  // HLOD_BACKENDS_CUDA_CODEGEN_SCHEDULE_H_
