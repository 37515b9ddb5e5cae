#ifndef HLOD_COMPILER_MEMORY_RESULT_SLOTS_H_
#define HLOD_COMPILER_MEMORY_RESULT_SLOTS_H_

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/analysis/dataflow.h"
#include "compiler/hlo/module.h"

namespace hlod {

// The buffer in which a computation must leave one leaf of its result.
struct ResultSlot {
  ValueId result;

  // The parameter leaf that arrives in the same buffer: loop state, a donated argument, or what a
  // conditional updates in place. kNoValue if the buffer starts empty.
  ValueId parameter = kNoValue;
};

// The slots of the entry and of each loop body, branch and callee. A loop's condition has none.
absl::flat_hash_map<const Computation*, std::vector<ResultSlot>> FindResultSlots(
    const Module& module, const Dataflow& dataflow);

// Names a result for each donation that has none: the one that updates the argument in place, else
// one of the same shape that is computed from it elementwise, else any of that shape. Drops the
// rest, and those that contradict an earlier one.
void ResolveDonations(Module& module, const Dataflow& dataflow);

}  // namespace hlod

#endif  // HLOD_COMPILER_MEMORY_RESULT_SLOTS_H_
