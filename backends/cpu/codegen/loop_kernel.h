// Compiles a whole `while`, with the loops and branches inside it, to one kernel.

#ifndef HLOD_BACKENDS_CPU_CODEGEN_LOOP_KERNEL_H_
#define HLOD_BACKENDS_CPU_CODEGEN_LOOP_KERNEL_H_

#include <vector>

#include "absl/status/statusor.h"
#include "compiler/kernel/builder.h"
#include "compiler/memory/buffer_assignment.h"

namespace hlod::cpu {

// Whether the loop holds only stages, and those so small that calling each would cost as much as
// running it. Any other loop is driven by the runtime, where its steps can use all threads.
bool FitsOneKernel(const Instruction& loop);

struct LoopKernel {
  kernel::Kernel kernel;
  std::vector<BufferNumber> arguments;  // They follow the cancel flag.
};

// Small buffers live in locals, and so in registers, for the length of the loop.
absl::StatusOr<LoopKernel> BuildLoopKernel(const Instruction& loop,
                                           const BufferAssignment& assignment,
                                           const kernel::Traits& traits);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_CODEGEN_LOOP_KERNEL_H_
