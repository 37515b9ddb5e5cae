#ifndef HLOD_COMPILER_PASSES_LOOPS_MAP_LOOPS_H_
#define HLOD_COMPILER_PASSES_LOOPS_MAP_LOOPS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/pass_tuning.h"

namespace hlod {

// A vectorised `while` goes on until every element is done, and keeps the finished ones by a
// select. If its elements never meet, this makes it a map of the loop on scalars, whose state stays
// in registers, and which stops early for each few elements.
absl::StatusOr<bool> MapLoops(Module& module, const PassTuning& tuning);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_LOOPS_MAP_LOOPS_H_
