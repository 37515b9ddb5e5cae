#ifndef HLOD_COMPILER_PASSES_LOOPS_FOLD_KNOWN_VALUES_H_
#define HLOD_COMPILER_PASSES_LOOPS_FOLD_KNOWN_VALUES_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"

namespace hlod {

// Uses what value inference knows of integers and predicates, a loop counter's range included, to
// replace a conditional with the branch that it takes, to drop clamps, minima, maxima, remainders
// and selects that change nothing, and to turn values that cannot vary into constants. It also
// turns a scatter of one window in bounds into a dynamic-update-slice, and converts a small integer
// to a narrow float by way of a byte.
absl::StatusOr<bool> FoldKnownValues(Module& module);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_LOOPS_FOLD_KNOWN_VALUES_H_
