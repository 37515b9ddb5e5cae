#ifndef HLOD_COMPILER_PASSES_CANONICALIZE_ROTATE_SHORT_AXES_H_
#define HLOD_COMPILER_PASSES_CANONICALIZE_ROTATE_SHORT_AXES_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/pass_tuning.h"

namespace hlod {

// Pairwise arithmetic on points builds arrays such as [n, m, 3] from broadcasts, and reduces them
// again. This swaps their last two dimensions, so that vectors run along the long one. Only the
// broadcasts' small operands and the reductions' small results are transposed.
absl::StatusOr<bool> RotateShortAxes(Module& module, const PassTuning& tuning);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_CANONICALIZE_ROTATE_SHORT_AXES_H_
