#ifndef HLOD_COMPILER_PASSES_SIMPLIFY_SIMPLIFY_H_
#define HLOD_COMPILER_PASSES_SIMPLIFY_SIMPLIFY_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {

// Applies local identities, and folds the constants that they expose. No rule changes a NaN, an
// infinity, the sign of a zero or integer wrap-around, or drops a conversion that rounds.
absl::StatusOr<bool> Simplify(Module& module);

// Its two families of rules. Each returns the replacement, or null.
Instruction* SimplifyArithmetic(Instruction& instruction, Rewriter& builder);
Instruction* SimplifyMovement(Instruction& instruction, Rewriter& builder);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_SIMPLIFY_SIMPLIFY_H_
