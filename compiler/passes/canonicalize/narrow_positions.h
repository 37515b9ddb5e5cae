#ifndef HLOD_COMPILER_PASSES_CANONICALIZE_NARROW_POSITIONS_H_
#define HLOD_COMPILER_PASSES_CANONICALIZE_NARROW_POSITIONS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"

namespace hlod {

// Gives an argmax or argmin 32-bit positions where they suffice, which fill half the registers.
absl::StatusOr<bool> NarrowPositions(Module& module);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_CANONICALIZE_NARROW_POSITIONS_H_
