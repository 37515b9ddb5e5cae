#ifndef HLOD_COMPILER_INSPECT_HOIST_CONSTANTS_H_
#define HLOD_COMPILER_INSPECT_HOIST_CONSTANTS_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"

namespace hlod {

// Turns the arrays of at least `min_bytes` that are constants outside loops and branches into
// further parameters of the entry, and returns their values in that order. Inlines calls to reach
// them.
absl::StatusOr<std::vector<Literal>> HoistLargeConstants(Module& module, int64_t min_bytes);

}  // namespace hlod

#endif  // HLOD_COMPILER_INSPECT_HOIST_CONSTANTS_H_
