#ifndef HLOD_COMPILER_PASSES_CANONICALIZE_SELECT_ONE_HOTS_H_
#define HLOD_COMPILER_PASSES_CANONICALIZE_SELECT_ONE_HOTS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"

namespace hlod {

// scatter(zeros, one index for each row, u) => select(iota == index, 0 + u, zeros)
//
// That is the gradient of picking a label's logit. Where a pass over the whole array follows
// anyway, the selection joins it, and the array is never stored.
absl::StatusOr<bool> SelectOneHots(Module& module);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_CANONICALIZE_SELECT_ONE_HOTS_H_
