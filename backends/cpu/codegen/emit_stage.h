// What a stage does inside its loops on a CPU.

#ifndef HLOD_BACKENDS_CPU_CODEGEN_EMIT_STAGE_H_
#define HLOD_BACKENDS_CPU_CODEGEN_EMIT_STAGE_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "backends/cpu/codegen/nest.h"
#include "compiler/analysis/stage.h"
#include "compiler/kernel/index.h"

namespace hlod::cpu {

struct StageBuffer {
  kernel::BufferId buffer{};

  // If not 0, the buffer holds only this many elements: those of the present task.
  int64_t tile_elements = 0;

  bool is_streamed = false;  // It is large, so it may have to come from memory.
};

// A stage has one loop nest, but for a concatenation, which mostly has one for each part.
class StageEmitter {
 public:
  explicit StageEmitter(const Computation& fused)
      : parameters_(fused.Parameters()), stage_(AnalyzeStage(fused)) {}

  const Stage& stage() const { return stage_; }
  const std::vector<Instruction*>& parameters() const { return parameters_; }

  int64_t nest_count() const;
  IterationSpace SpaceOf(int64_t nest) const;

  // `buffers` has one entry for each parameter, then one for each output.
  absl::Status Emit(int64_t nest_number, Nest& nest, kernel::IndexAlgebra& algebra,
                    absl::Span<const StageBuffer> buffers) const;

 private:
  std::vector<Instruction*> parameters_;
  Stage stage_;
};

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_CODEGEN_EMIT_STAGE_H_
