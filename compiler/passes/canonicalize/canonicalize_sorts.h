#ifndef HLOD_COMPILER_PASSES_CANONICALIZE_CANONICALIZE_SORTS_H_
#define HLOD_COMPILER_PASSES_CANONICALIZE_CANONICALIZE_SORTS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/target_description.h"

namespace hlod {

// Makes each sort run along the last dimension. Where its comparator orders by keys, computes those
// once for each element, as unsigned integers, so that a radix sort can take over (see IsKeySort).
// A topk likewise gets the smallest of such keys.
absl::StatusOr<bool> CanonicalizeSorts(Module& module);
absl::Status VerifySorts(const Module& module, const TargetDescription& target);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_CANONICALIZE_CANONICALIZE_SORTS_H_
