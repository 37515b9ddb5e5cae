#ifndef HLOD_COMPILER_MEMORY_SCHEDULE_H_
#define HLOD_COMPILER_MEMORY_SCHEDULE_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"

namespace hlod {

// Orders each computation that has buffers so that its peak of memory is low: it tries a
// depth-first order and a list scheduler, and keeps the better. Side effects keep their order, and
// where it can, it lets all readers of a buffer go before what overwrites it, which saves a copy.
absl::StatusOr<bool> Schedule(Module& module);

}  // namespace hlod

#endif  // HLOD_COMPILER_MEMORY_SCHEDULE_H_
