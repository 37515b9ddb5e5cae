#ifndef HLOD_COMPILER_PASSES_SIMPLIFY_FOLD_CONSTANTS_H_
#define HLOD_COMPILER_PASSES_SIMPLIFY_FOLD_CONSTANTS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/rewrite/builder.h"

namespace hlod {

// Evaluates operations on constants with the interpreter. It leaves those that would take long or
// make a constant larger, since generated code does them faster than a compile could.
absl::StatusOr<bool> FoldConstants(Module& module);

// The same for one instruction. Returns null if it is left.
Instruction* FoldConstant(const Instruction& instruction, Builder& builder);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_SIMPLIFY_FOLD_CONSTANTS_H_
