#ifndef HLOD_BACKENDS_CPU_CODEGEN_LOOP_KERNEL_H_
#define HLOD_BACKENDS_CPU_CODEGEN_LOOP_KERNEL_H_

#include "absl/status/statusor.h"
#include "backends/cpu/target/tuning.h"
#include "backends/llvm/loop_emitter.h"

namespace hlod::cpu {

// Whether the loop holds only stages, and those so small that calling each would cost as much as
// running it. Any other loop is driven by the runtime, where its steps can use all threads.
bool FitsOneKernel(const Instruction& loop, const Tuning& tuning);

// Small buffers live in locals, and so in registers, for the length of the loop.
absl::StatusOr<LoopKernel> BuildLoopKernel(const Instruction& loop,
                                           const BufferAssignment& assignment,
                                           const kernel::Traits& traits, const Tuning& tuning);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_CODEGEN_LOOP_KERNEL_H_
