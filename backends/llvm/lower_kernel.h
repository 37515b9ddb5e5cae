#ifndef HLOD_BACKENDS_LLVM_LOWER_KERNEL_H_
#define HLOD_BACKENDS_LLVM_LOWER_KERNEL_H_

#include "compiler/kernel/ir.h"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace hlod {

// Adds `kernel` to `module` as void(ptr pointers, i64 begin, i64 end). Variables and local buffers
// become stack slots, for SROA to turn into registers.
llvm::Function* LowerKernel(const kernel::Kernel& kernel, llvm::Module& module);

}  // namespace hlod

#endif  // HLOD_BACKENDS_LLVM_LOWER_KERNEL_H_
