// Moves values between the lanes of vectors. Each function does the same to all of its Elements.

#ifndef HLOD_BACKENDS_CPU_CODEGEN_LANES_H_
#define HLOD_BACKENDS_CPU_CODEGEN_LANES_H_

#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/kernel/lowering.h"

namespace hlod::cpu {

// Lane i of the result is lane pick(i) of `a` followed by `b`.
kernel::Elements Shuffle(const kernel::Elements& a, const kernel::Elements& b, int lanes,
                         absl::FunctionRef<int(int)> pick);

kernel::Elements Lanes(const kernel::Elements& x, int first, int count);

// Applies a reducer to two vectors, lane by lane.
using Merge = absl::FunctionRef<kernel::Elements(const kernel::Elements&, const kernel::Elements&)>;

// The total of all lanes.
kernel::Elements MergeLanes(kernel::Elements total, Merge merge);

// Lane i of the result is the total of all lanes of row i. That takes about one merge for each row,
// where MergeLanes takes log2(lanes). The lanes are kRowsTogether times a power of two, and no
// fewer than the rows.
kernel::Elements MergeRows(std::vector<kernel::Elements> rows, Merge merge);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_CODEGEN_LANES_H_
