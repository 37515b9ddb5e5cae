#ifndef HLOD_COMPILER_PASSES_SIMPLIFY_ELIMINATE_COMMON_SUBEXPRESSIONS_H_
#define HLOD_COMPILER_PASSES_SIMPLIFY_ELIMINATE_COMMON_SUBEXPRESSIONS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"

namespace hlod {

// Merges instructions that apply the same operation to the same operands and have no side effect.
// Reducers and comparators that are written alike are merged first, as JAX emits one for each use.
absl::StatusOr<bool> EliminateCommonSubexpressions(Module& module);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_SIMPLIFY_ELIMINATE_COMMON_SUBEXPRESSIONS_H_
