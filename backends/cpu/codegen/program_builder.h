#ifndef HLOD_BACKENDS_CPU_CODEGEN_PROGRAM_BUILDER_H_
#define HLOD_BACKENDS_CPU_CODEGEN_PROGRAM_BUILDER_H_

#include <cstdint>

#include "absl/status/status.h"
#include "backends/cpu/codegen/tuning.h"
#include "backends/llvm/kernel_set.h"
#include "compiler/memory/buffer_assignment.h"
#include "protos/cpu_program.pb.h"

namespace hlod::cpu {

// Writes the steps of a module that has been through the pipeline, and adds its kernels to
// `kernels`. Until LinkKernels, each KernelCall's entry is a number in that set.
absl::Status BuildProgram(const Module& module, const BufferAssignment& assignment,
                          const Tuning& tuning, KernelSet& kernels, wire::Program& program);

// Lays out the compiled kernels, and points each call at its own. Returns the number of calls.
int64_t LinkKernels(const KernelSet& kernels, wire::Program& program);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_CODEGEN_PROGRAM_BUILDER_H_
