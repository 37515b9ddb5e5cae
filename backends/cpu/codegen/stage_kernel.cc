#include "backends/cpu/codegen/stage_kernel.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/analysis/locality.h"
#include "compiler/base/status_macros.h"

namespace hlod::cpu {

namespace {

// The most equal shares that every operand has of its outermost loop. A share that cut across rows
// would have each lane divide to find its own.
int64_t CommonRows(const Instruction& concatenation) {
  int64_t rows = 0;
  for (const Instruction* part : concatenation.operands) {
    const Dims& sizes = part->shape.dims();
    const auto* outermost = std::ranges::find_if(sizes, [](int64_t size) { return size != 1; });
    rows = std::gcd(rows, outermost == sizes.end() ? 1 : *outermost);
  }
  return std::max<int64_t>(rows, 1);
}

// The nests of a concatenation must agree on their tasks, so those are tiles of its leading rows,
// or failing that equal shares of each operand.
Tiling TasksOfConcatenation(const Instruction& fusion, const Tuning& tuning) {
  constexpr int64_t kManyDivisors = 240;
  if (EstimateWork(fusion, tuning.passes.costs) <=
      static_cast<double>(tuning.min_parallel_join_work))
    return {1};
  int64_t parts = LocalityOf(fusion).parts;
  if (parts == 1) parts = CommonRows(*AnalyzeStage(*fusion.called[0]).heroes[0]);
  const int64_t even = std::gcd(parts, kManyDivisors);
  if (even > 1 || parts == 1) return {even};
  return Tiling::Uneven(parts, CeilDiv(parts, tuning.ample_tasks));
}

// A much smaller array than the reduction's terms is read many times, so it stays in the cache.
bool IsStreamed(const Instruction& parameter, const Stage& reduction, const Tuning& tuning) {
  constexpr int64_t kMaxTermsInElement = 8;  // Of 4 bits in a word.
  return parameter.shape.byte_size() >= tuning.min_streamed_bytes &&
         parameter.shape.element_count() >=
             reduction.heroes[0]->operand(0)->shape.element_count() / kMaxTermsInElement;
}

}  // namespace

absl::StatusOr<int64_t> EmitStage(const StageEmitter& emitter, kernel::IndexAlgebra& algebra,
                                  absl::Span<const StageBuffer> buffers, const Tuning& tuning,
                                  Sharing sharing) {
  int64_t tasks = sharing.tiling.count;
  for (int64_t number = 0; number < emitter.nest_count(); ++number) {
    if (Product(emitter.SpaceOf(number).sizes) == 0) continue;
    for (const LoopPlan& plan :
         PlanLoops(emitter, number, algebra.builder().traits(), tuning, sharing)) {
      Nest nest(plan, algebra);
      algebra.builder().Fence();
      HLOD_RETURN_IF_ERROR(emitter.Emit(number, nest, algebra, buffers));
      if (!plan.uneven) tasks = plan.Tasks();
    }
  }
  return tasks;
}

bool TakesCancelFlag(const Instruction& fusion, const Tuning& tuning) {
  return PollsCancelFlag(fusion) || EstimateWork(fusion, tuning.passes.costs) >= kLongKernelWork;
}

absl::StatusOr<kernel::Kernel> BuildStageKernel(const Instruction& fusion, const Tiling& tiling,
                                                const std::vector<bool>& in_tile,
                                                const kernel::Traits& traits,
                                                const Tuning& tuning) {
  kernel::Builder builder(traits);
  const int32_t first = TakesCancelFlag(fusion, tuning) ? 1 : 0;
  if (first == 1) builder.set_cancel_flag(builder.Argument(0, 1));
  const StageEmitter emitter(*fusion.called[0]);
  kernel::IndexAlgebra algebra(builder);
  std::vector<StageBuffer> buffers;
  auto add = [&](const Instruction* array) {
    const auto position = static_cast<int32_t>(buffers.size());
    const int64_t bytes = array->shape.byte_size();
    buffers.push_back(
        {builder.Argument(first + position, in_tile[position] ? tiling.ShareOf(bytes) : bytes),
         in_tile[position] ? tiling.ShareOf(array->shape.element_count()) : 0});
  };
  std::ranges::for_each(emitter.parameters(), add);
  std::ranges::for_each(emitter.stage().outputs, add);

  Sharing sharing = {.tiling = tiling};
  for (size_t i = 0; emitter.stage().kind == StageKind::kReduce && i < emitter.parameters().size();
       ++i) {
    buffers[i].is_streamed =
        !in_tile[i] && IsStreamed(*emitter.parameters()[i], emitter.stage(), tuning);
    sharing.streams |= buffers[i].is_streamed;
  }
  if (emitter.nest_count() > 1 && tiling.count == 1)
    sharing = {.tiling = TasksOfConcatenation(fusion, tuning), .serial = true};
  HLOD_ASSIGN_OR_RETURN(const int64_t tasks, EmitStage(emitter, algebra, buffers, tuning, sharing));
  return std::move(builder).Finish(tasks);
}

}  // namespace hlod::cpu
