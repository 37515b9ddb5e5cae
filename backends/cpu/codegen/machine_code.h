// From the kernel IR to x86-64 code, through LLVM. All of this is thread-safe.

#ifndef HLOD_BACKENDS_CPU_CODEGEN_MACHINE_CODE_H_
#define HLOD_BACKENDS_CPU_CODEGEN_MACHINE_CODE_H_

#include <string>

#include "absl/status/statusor.h"
#include "backends/cpu/runtime/isa.h"
#include "compiler/kernel/builder.h"

namespace hlod::cpu {

kernel::Traits TraitsOf(Isa isa);

// Returns an image as LinkImage does.
absl::StatusOr<std::string> GenerateImage(const kernel::Kernel& kernel, Isa isa);

struct Listing {
  std::string llvm_ir;
  std::string assembly;
};
Listing GenerateListing(const kernel::Kernel& kernel, Isa isa);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_CODEGEN_MACHINE_CODE_H_
