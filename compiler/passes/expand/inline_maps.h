#ifndef HLOD_COMPILER_PASSES_EXPAND_INLINE_MAPS_H_
#define HLOD_COMPILER_PASSES_EXPAND_INLINE_MAPS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"

namespace hlod {

// Replaces each map with its computation applied to whole arrays, so that later passes see ordinary
// elementwise operations, and removes the computations that this leaves unused. A map that holds a
// loop, a branch or an array stays, and a kernel runs it lane by lane.
absl::StatusOr<bool> InlineMaps(Module& module);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_EXPAND_INLINE_MAPS_H_
