#ifndef HLOD_COMPILER_PASSES_CANONICALIZE_TRANSPOSE_TALL_MATRICES_H_
#define HLOD_COMPILER_PASSES_CANONICALIZE_TRANSPOSE_TALL_MATRICES_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/pass_tuning.h"

namespace hlod {

// Where a loop multiplies a vector by a matrix of many short rows that it does not change, such as
// the data of a regression, transposes that matrix before the loop. Vector lanes then run along its
// long side, in the product and in its gradient.
absl::StatusOr<bool> TransposeTallMatrices(Module& module, const PassTuning& tuning);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_CANONICALIZE_TRANSPOSE_TALL_MATRICES_H_
