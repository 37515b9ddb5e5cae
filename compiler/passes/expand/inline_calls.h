#ifndef HLOD_COMPILER_PASSES_EXPAND_INLINE_CALLS_H_
#define HLOD_COMPILER_PASSES_EXPAND_INLINE_CALLS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"

namespace hlod {

// Replaces each call, and each fusion that the client made, with its computation's instructions,
// then gives every loop and branch computations of its own, so that later passes may specialise
// them. Control dependencies are dropped: values do not depend on them, and the scheduler keeps
// side effects in their order.
//
// Returns RESOURCE_EXHAUSTED if the module would grow past eight million instructions.
absl::StatusOr<bool> InlineCalls(Module& module);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_EXPAND_INLINE_CALLS_H_
