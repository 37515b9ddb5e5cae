#ifndef HLOD_COMPILER_KERNEL_FOLD_H_
#define HLOD_COMPILER_KERNEL_FOLD_H_

#include <cstdint>

#include "compiler/kernel/builder.h"

namespace hlod::kernel {

// The low bits that `type` has, sign-extended if it is signed.
int64_t Extend(Type type, uint64_t bits);

// A simpler value for the operation, possibly with fewer lanes, or none. It covers what index
// arithmetic and unrolling expose; LLVM's instruction selection folds floating-point constants.
Value Fold(Op op, Type type, Value a, Value b, Value c);

}  // namespace hlod::kernel

#endif  // HLOD_COMPILER_KERNEL_FOLD_H_
