#ifndef HLOD_COMPILER_PASSES_EXPAND_PAD_DYNAMIC_DIMENSIONS_H_
#define HLOD_COMPILER_PASSES_EXPAND_PAD_DYNAMIC_DIMENSIONS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"

namespace hlod {

// Makes every array static. One with bounded dynamic dimensions gets the size of its bounds, its
// real sizes travel beside it as scalars, and operations that would see the padding have it masked.
// A size is clamped to lie between zero and its bound.
//
// For each leaf with a dynamic dimension, the entry takes or gives one more leaf, an s32[rank] of
// its real sizes. These follow all other leaves of the arguments or the result, in leaf order.
//
// Returns UNIMPLEMENTED, naming the instruction, if an operation cannot take such a dimension.
absl::StatusOr<bool> PadDynamicDimensions(Module& module);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_EXPAND_PAD_DYNAMIC_DIMENSIONS_H_
