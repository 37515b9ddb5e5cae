// Applies a computation on scalars to whole arrays.

#ifndef HLOD_COMPILER_REWRITE_LIFT_H_
#define HLOD_COMPILER_REWRITE_LIFT_H_

#include <vector>

#include "compiler/hlo/module.h"
#include "compiler/rewrite/builder.h"

namespace hlod {

// Whether the computation holds only scalars, tuples of them and elementwise operations.
bool CanLift(const Computation& computation);

// Builds `computation`, which CanLift, on arguments that all have the given sizes. Returns the
// value of each of its instructions, by id.
std::vector<Instruction*> Lift(const Computation& computation, Builder::Operands arguments,
                               DimSpan sizes, Builder& builder);

// The root's value, by Lift if possible and as a `map` otherwise.
Instruction* ApplyToArrays(Computation& computation, Builder::Operands arguments, Builder& builder);

}  // namespace hlod

#endif  // HLOD_COMPILER_REWRITE_LIFT_H_
