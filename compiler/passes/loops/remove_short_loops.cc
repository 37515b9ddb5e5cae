#include "compiler/passes/loops/remove_short_loops.h"

#include <optional>

#include "compiler/analysis/loop_analysis.h"
#include "compiler/passes/loops/loop_rewrite.h"

namespace hlod {

absl::StatusOr<bool> RemoveShortLoops(Module& module) {
  return RewriteLoops(module, LoopOrder::kInnerFirst, [](Loop& loop) {
    const std::optional<int64_t> trips = TripCount(loop.instruction());
    if (!trips || *trips > (loop.effects().Has(loop.condition()) ? 0 : 1)) return false;
    loop.Remove(/*makes_one_trip=*/*trips == 1);
    return true;
  });
}

}  // namespace hlod
