#ifndef HLOD_COMPILER_ANALYSIS_SHARED_COMPUTATIONS_H_
#define HLOD_COMPILER_ANALYSIS_SHARED_COMPUTATIONS_H_

#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "compiler/hlo/module.h"

namespace hlod {

// The computations that the entry reaches along more than one chain of calls. What holds at one
// call of these need not hold inside them. Takes Module::PostOrder.
absl::flat_hash_set<const Computation*> SharedComputations(
    absl::Span<Computation* const> post_order);

}  // namespace hlod

#endif  // HLOD_COMPILER_ANALYSIS_SHARED_COMPUTATIONS_H_
