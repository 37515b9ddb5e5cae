#ifndef HLOD_BACKENDS_LLVM_COMPILE_PHASES_H_
#define HLOD_BACKENDS_LLVM_COMPILE_PHASES_H_

#include <cstdint>
#include <functional>

#include "absl/status/statusor.h"
#include "backends/backend.h"
#include "backends/llvm/kernel_set.h"
#include "compiler/memory/buffer_assignment.h"
#include "compiler/passes/pipeline.h"

namespace google::protobuf {
class MessageLite;
}  // namespace google::protobuf

namespace hlod {

// What a native backend brings to a compile.
struct BackendPhases {
  Hardware hardware;
  const PassTuning& tuning;
  KernelTarget kernel_target;

  // Writes the steps of `program`, and adds their kernels to the set.
  std::function<absl::Status(const BufferAssignment&, KernelSet&)> plan;

  // Puts the compiled kernels into `program`. Returns the number of launches.
  std::function<int64_t(const KernelSet&)> link;

  const google::protobuf::MessageLite* program;
};

// Optimises the module, assigns buffers, plans, generates and links, and times each of those. It
// leaves `temp_bytes` to the caller.
absl::StatusOr<CompiledProgram> CompileInPhases(Module& module, const CompileOptions& options,
                                                const BackendPhases& backend);

}  // namespace hlod

#endif  // HLOD_BACKENDS_LLVM_COMPILE_PHASES_H_
