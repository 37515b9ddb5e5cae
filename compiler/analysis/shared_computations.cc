#include "compiler/analysis/shared_computations.h"

#include <ranges>

namespace hlod {

absl::flat_hash_set<const Computation*> SharedComputations(
    absl::Span<Computation* const> post_order) {
  absl::flat_hash_set<const Computation*> called;
  absl::flat_hash_set<const Computation*> shared;
  for (const Computation* caller : std::views::reverse(post_order)) {
    const bool caller_is_shared = shared.contains(caller);
    for (const Instruction* instruction : caller->instructions()) {
      for (const Computation* callee : instruction->called) {
        if (!called.insert(callee).second || caller_is_shared) shared.insert(callee);
      }
    }
  }
  return shared;
}

}  // namespace hlod
