#include "backends/cpu/codegen/loop_kernel.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "backends/cpu/codegen/stage_kernel.h"

namespace hlod::cpu {
namespace {

using kernel::BufferId;
using kernel::Index;

class CpuLoopEmitter final : public LoopEmitter {
 public:
  CpuLoopEmitter(const BufferAssignment& assignment, const kernel::Traits& traits,
                 const Tuning& tuning)
      : LoopEmitter(assignment, traits), tuning_(tuning) {}

 private:
  std::optional<BufferId> NewFastBuffer(int64_t bytes) override {
    return bytes <= tuning_.max_local_bytes ? std::optional(builder_.Local(bytes)) : std::nullopt;
  }

  // A load spreads an element over a vector for free, where a register needs a shuffle.
  bool ReadsInPlace(int64_t bytes) const override { return bytes >= tuning_.min_reloaded_bytes; }

  void Copy(kernel::Type type, int64_t count, BufferId from, BufferId to) override {
    // A local gets registers as wide as its widest access, which should be one of the loop's own.
    const bool enters_or_leaves = builder_.buffer(from).kind != builder_.buffer(to).kind;
    const int bytes = std::min(builder_.traits().vector_bytes, enters_or_leaves ? 32 : 64);
    const int lanes = count < tuning_.min_vectorized_elements ? 1 : bytes / ByteWidth(type);
    auto move = [&](const Index& first, int width) {
      const Index at = first + algebra_.Lane(width);
      algebra_.Store(to, at, algebra_.Load(type, from, at));
    };
    if (count * ByteWidth(type) > tuning_.max_local_bytes) {
      algebra_.For(count / lanes, [&](const Index& trip) { move(trip * lanes, lanes); });
    } else {
      for (int64_t first = 0; first + lanes <= count; first += lanes) move(first, lanes);
    }
    if (count % lanes != 0) move(count - count % lanes, static_cast<int>(count % lanes));
  }

  absl::Status EmitStage(const Instruction& fusion, absl::Span<const BufferId> buffers) override {
    std::vector<StageBuffer> whole;
    for (BufferId buffer : buffers) whole.push_back({buffer});
    const StageEmitter emitter(*fusion.called[0]);
    return cpu::EmitStage(emitter, algebra_, whole, tuning_, {.serial = true, .embedded = true})
        .status();
  }

  const Tuning& tuning_;
};

}  // namespace

bool FitsOneKernel(const Instruction& loop, const Tuning& tuning) {
  const std::optional<std::vector<const Instruction*>> steps = StepsWithin(loop, tuning.passes);
  if (!steps) return false;
  std::vector<double> work;
  for (const Instruction* step : *steps) {
    if (step->opcode == Opcode::kFusion) work.push_back(WorkOfStep(*step, tuning.passes));
  }
  std::ranges::sort(work);
  return work.empty() ||
         (work.back() <= static_cast<double>(tuning.max_embedded_work) &&
          work[work.size() / 2] <= static_cast<double>(tuning.max_median_embedded_work));
}

absl::StatusOr<LoopKernel> BuildLoopKernel(const Instruction& loop,
                                           const BufferAssignment& assignment,
                                           const kernel::Traits& traits, const Tuning& tuning) {
  return CpuLoopEmitter(assignment, traits, tuning).Run(loop);
}

}  // namespace hlod::cpu
