#ifndef HLOD_COMPILER_MEMORY_DEEP_COPY_H_
#define HLOD_COMPILER_MEMORY_DEEP_COPY_H_

#include <vector>

#include "absl/status/statusor.h"
#include "compiler/rewrite/builder.h"

namespace hlod {

// Returns `value` with the chosen leaves copied, and the others as they are. `chosen` has one entry
// for each leaf; any other length is INVALID_ARGUMENT.
absl::StatusOr<Instruction*> DeepCopy(Builder& builder, Instruction* value,
                                      const std::vector<bool>& chosen);

}  // namespace hlod

#endif  // HLOD_COMPILER_MEMORY_DEEP_COPY_H_
