#include "backends/cuda/codegen/stage_kernel.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/analysis/loop_analysis.h"
#include "compiler/base/status_macros.h"
#include "compiler/kernel/operators.h"

namespace hlod::cuda {
namespace {

using kernel::BufferId;
using kernel::Index;

// The most steps that one iteration can take.
double StepsPerIteration(const Instruction& loop) {
  double steps = 1;
  for (const Computation* callee : loop.called) {
    for (const Instruction* each : callee->instructions()) {
      if (each->opcode == Opcode::kWhile) {
        steps += static_cast<double>(FusedTripCount(*each).value_or(INT64_MAX)) *
                 StepsPerIteration(*each);
      } else if (each->opcode == Opcode::kConditional) {
        steps += StepsPerIteration(*each);
      } else if (each->opcode == Opcode::kFusion || each->opcode == Opcode::kCopy) {
        ++steps;
      }
    }
  }
  return steps;
}

class BlockLoopEmitter final : public LoopEmitter {
 public:
  BlockLoopEmitter(const BufferAssignment& assignment, const Tuning& tuning,
                   const kernel::Traits& traits)
      : LoopEmitter(assignment, traits), tuning_(tuning) {}

 private:
  std::optional<BufferId> NewFastBuffer(int64_t bytes) override {
    if (bytes > tuning_.max_shared_array_bytes || shared_bytes_ + bytes > kSharedBytes)
      return std::nullopt;
    return builder_.Shared(std::exchange(shared_bytes_, shared_bytes_ + CeilDiv(bytes, 16) * 16),
                           bytes);
  }

  void Copy(kernel::Type type, int64_t count, BufferId from, BufferId to) override {
    Grid(algebra_, true).ForEachThread(count, [&](const Index& at) {
      algebra_.Store(to, at, algebra_.Load(type, from, at));
    });
  }

  absl::Status EmitStage(const Instruction& fusion, absl::Span<const BufferId> buffers) override {
    const Schedule schedule =
        ScheduleStage({fusion, AnalyzeStage(*fusion.called[0]), tuning_, true});
    if (schedule.launches.empty()) return absl::OkStatus();
    Grid grid(algebra_, true);
    builder_.Fence();
    std::vector<kernel::Array> arrays;
    for (BufferId buffer : buffers) arrays.push_back({buffer});
    return EmitLaunch(fusion, schedule.launches[0], grid, std::move(arrays), {});
  }

  void StoreOnce(BufferId buffer, kernel::Value value) override {
    Grid(algebra_, true).ForEachThread(1, [&](const Index& at) {
      algebra_.Store(buffer, at, value);
    });
  }

  void EndStep() override { builder_.Barrier(); }

  const Tuning& tuning_;
  int64_t shared_bytes_ = kExchangeBytes;
};

}  // namespace

std::vector<bool> WhichAreExclusive(absl::Span<const BufferNumber> buffers,
                                    const BufferAssignment& assignment) {
  std::vector<bool> is_exclusive(buffers.size(), true);
  for (size_t i = 0; i < buffers.size(); ++i) {
    for (size_t other = 0; other < i; ++other) {
      if (assignment.LocationOf(buffers[other]) == assignment.LocationOf(buffers[i]))
        is_exclusive[other] = is_exclusive[i] = false;
    }
  }
  return is_exclusive;
}

absl::Status EmitLaunch(const Instruction& fusion, const Schedule::Launch& launch, Grid& grid,
                        std::vector<kernel::Array> arrays, BufferId workspace) {
  const std::vector<Instruction*> parameters = fusion.called[0]->Parameters();
  const Stage stage = AnalyzeStage(*fusion.called[0]);
  absl::Status status;
  kernel::StageLowering lowering(parameters, stage, grid.algebra(), status);
  lowering.BindArrays(std::move(arrays));
  launch(grid, lowering, workspace);
  return status;
}

absl::StatusOr<kernel::Kernel> BuildStageKernel(const Instruction& fusion,
                                                const Schedule::Launch& launch,
                                                const StageArguments& arguments,
                                                const kernel::Traits& traits) {
  kernel::Builder builder(traits);
  kernel::IndexAlgebra algebra(builder);
  const int64_t tiles = arguments.tiles;
  const Index tile = tiles > 1
                         ? algebra.Atom(Cast(builder.Begin(), kernel::Type::kS32), {0, tiles - 1})
                         : Index(0);
  std::vector<kernel::Array> arrays;
  for (const Shape& shape : ShapesOfBuffers(fusion)) {
    const auto position = static_cast<int32_t>(arrays.size());
    const bool is_in_tile = arguments.is_in_tile[position];
    arrays.push_back({builder.Argument(position, shape.byte_size() / (is_in_tile ? tiles : 1),
                                       arguments.is_exclusive[position]),
                      is_in_tile ? tile * (shape.element_count() / tiles) : Index(0)});
  }
  const auto count = static_cast<int32_t>(arrays.size());
  const BufferId workspace = builder.Argument(count, arguments.workspace_bytes, true);
  if (PollsCancelFlag(fusion)) builder.set_cancel_flag(builder.Argument(count + 1, 1));
  Grid grid(algebra, false, tile);
  HLOD_RETURN_IF_ERROR(EmitLaunch(fusion, launch, grid, std::move(arrays), workspace));
  return std::move(builder).Finish(grid.blocks());
}

int64_t IterationsPerLaunch(const Instruction& loop, const Tuning& tuning) {
  return std::max<int64_t>(static_cast<int64_t>(static_cast<double>(tuning.max_steps_per_launch) /
                                                StepsPerIteration(loop)),
                           1);
}

bool FitsOneBlock(const Instruction& loop, const Tuning& tuning) {
  const std::optional<std::vector<const Instruction*>> steps = StepsWithin(loop, tuning.passes);
  if (!steps || StepsPerIteration(loop) > static_cast<double>(tuning.max_steps_per_launch))
    return false;
  double work = 0;
  for (const Instruction* step : *steps) {
    work += WorkOfStep(*step, tuning.passes);
    if (step->opcode != Opcode::kFusion) continue;
    // A scatter that needs a workspace would have one thread do all, and a pinned sum would have
    // to change its order.
    const Stage stage = AnalyzeStage(*step->called[0]);
    if ((stage.kind == StageKind::kUpdate || stage.is_pinned()) &&
        ScheduleStage({*step, stage, tuning, false}).workspace_bytes > 0)
      return false;
  }
  return work <= static_cast<double>(tuning.max_embedded_work * std::ssize(*steps));
}

absl::StatusOr<LoopKernel> BuildLoopKernel(const Instruction& loop,
                                           std::optional<int64_t> max_iterations,
                                           const BufferAssignment& assignment, const Tuning& tuning,
                                           const kernel::Traits& traits) {
  return BlockLoopEmitter(assignment, tuning, traits).Run(loop, max_iterations);
}

}  // namespace hlod::cuda
