// A row of an array that is read, changed in a small part and written back, as a decoder does with
// each layer of a stacked cache.

#ifndef HLOD_COMPILER_PASSES_LOOPS_UPDATE_ROWS_H_
#define HLOD_COMPILER_PASSES_LOOPS_UPDATE_ROWS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"

namespace hlod {

// update(x, update(x[i], u, j), i) => update(x, u, (i, j))
//
// Other users of the changed row read it from the result. A `scan` that stacks such rows of its
// input starts the stack as that input, and so takes the same form.
absl::StatusOr<bool> UpdateRowsInPlace(Module& module);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_LOOPS_UPDATE_ROWS_H_
