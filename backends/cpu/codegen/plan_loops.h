// Chooses the order, the vector axis and the share for each thread of a stage's loops. It lowers
// the stage once with scalar loops to see how each access moves; where the last axis is no clear
// choice, it lowers each candidate and asks the cost model.

#ifndef HLOD_BACKENDS_CPU_CODEGEN_PLAN_LOOPS_H_
#define HLOD_BACKENDS_CPU_CODEGEN_PLAN_LOOPS_H_

#include <cstdint>
#include <vector>

#include "backends/cpu/codegen/emit_stage.h"
#include "backends/cpu/codegen/nest.h"
#include "backends/cpu/target/tuning.h"
#include "compiler/kernel/builder.h"

namespace hlod::cpu {

struct Sharing {
  // If it has several tiles, those are the tasks (see Locality).
  Tiling tiling = {1};

  // Rules out any other tasks.
  bool serial = false;

  // Whether the stage is one step of a larger kernel, which keeps small arrays in registers.
  bool embedded = false;

  // Whether any of its buffers is streamed.
  bool streams = false;
};

// One plan, or with uneven tiles two. The nest's space must not be empty.
std::vector<LoopPlan> PlanLoops(const StageEmitter& emitter, int64_t nest,
                                const kernel::Traits& traits, const Tuning& tuning,
                                Sharing sharing);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_CODEGEN_PLAN_LOOPS_H_
