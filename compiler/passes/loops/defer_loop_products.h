#ifndef HLOD_COMPILER_PASSES_LOOPS_DEFER_LOOP_PRODUCTS_H_
#define HLOD_COMPILER_PASSES_LOOPS_DEFER_LOOP_PRODUCTS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/pass_tuning.h"

namespace hlod {

// The gradient of a recurrence adds a shallow matrix product to a large total in each trip, and so
// spends its time moving that total through the caches. This has the loop stack the two factors
// instead, and takes one deep product of the stacks after it.
absl::StatusOr<bool> DeferLoopProducts(Module& module, const PassTuning& tuning);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_LOOPS_DEFER_LOOP_PRODUCTS_H_
