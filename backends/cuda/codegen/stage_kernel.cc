#include "backends/cuda/codegen/stage_kernel.h"

#include <optional>
#include <utility>

namespace hlod::cuda {
namespace {

using kernel::BufferId;
using kernel::Index;

absl::Status Emit(const Instruction& fusion, const Schedule::Launch& launch, Grid& grid,
                  absl::Span<const BufferId> buffers, BufferId workspace) {
  const std::vector<Instruction*> parameters = fusion.called[0]->Parameters();
  const Stage stage = AnalyzeStage(*fusion.called[0]);
  absl::Status status;
  kernel::StageLowering lowering(parameters, stage, grid.algebra(), status);
  std::vector<kernel::Array> arrays;
  for (BufferId buffer : buffers) arrays.push_back({buffer});
  lowering.BindArrays(std::move(arrays));
  launch(grid, lowering, workspace);
  return status;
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
    return cuda::Emit(fusion, schedule.launches[0], grid, buffers, {});
  }

  void EndStep() override { builder_.Barrier(); }

  const Tuning& tuning_;
  int64_t shared_bytes_ = kExchangeBytes;
};

}  // namespace

absl::StatusOr<kernel::Kernel> BuildStageKernel(const Instruction& fusion,
                                                const Schedule::Launch& launch,
                                                int64_t workspace_bytes,
                                                const std::vector<bool>& is_exclusive,
                                                const kernel::Traits& traits) {
  kernel::Builder builder(traits);
  kernel::IndexAlgebra algebra(builder);
  std::vector<BufferId> buffers;
  auto add = [&](const Shape& shape) {
    const auto position = static_cast<int32_t>(buffers.size());
    buffers.push_back(builder.Argument(position, shape.byte_size(), is_exclusive[position]));
  };
  for (const Instruction* operand : fusion.operands) add(operand->shape);
  for (const Shape& leaf : fusion.shape.Leaves()) add(leaf);
  const auto count = static_cast<int32_t>(buffers.size());
  const BufferId workspace = builder.Argument(count, workspace_bytes, true);
  if (PollsCancelFlag(fusion)) builder.set_cancel_flag(builder.Argument(count + 1, 1));

  Grid grid(algebra);
  if (absl::Status status = Emit(fusion, launch, grid, buffers, workspace); !status.ok())
    return status;
  return std::move(builder).Finish(grid.blocks());
}

bool FitsOneBlock(const Instruction& loop, const Tuning& tuning) {
  const std::optional<std::vector<const Instruction*>> steps = StepsWithin(loop, tuning.passes);
  if (!steps) return false;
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
                                           const BufferAssignment& assignment, const Tuning& tuning,
                                           const kernel::Traits& traits) {
  return BlockLoopEmitter(assignment, tuning, traits).Run(loop);
}

}  // namespace hlod::cuda
