#ifndef HLOD_COMPILER_MEMORY_INSERT_COPIES_H_
#define HLOD_COMPILER_MEMORY_INSERT_COPIES_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"

namespace hlod {

// Adds the copies without which the sharing that AliasAnalysis assumes would change a result, given
// the present order. There are two kinds:
//
//  - before an update or loop, of an operand that is read again later or must not be written;
//  - at the end of a computation, of a result that cannot be computed straight into its slot.
//
// No pass may reorder or simplify the module afterwards.
absl::StatusOr<bool> InsertCopies(Module& module);

}  // namespace hlod

#endif  // HLOD_COMPILER_MEMORY_INSERT_COPIES_H_
