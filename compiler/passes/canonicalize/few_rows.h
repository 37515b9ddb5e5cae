// A product of a few rows and a large matrix takes as long as reading that matrix. A library would
// need it in memory in the product's type, so one that is narrower, scaled or a slice of a stack is
// better read by a generated kernel, which converts it on the way.

#ifndef HLOD_COMPILER_PASSES_CANONICALIZE_FEW_ROWS_H_
#define HLOD_COMPILER_PASSES_CANONICALIZE_FEW_ROWS_H_

#include "compiler/passes/canonicalize/dot_forms.h"
#include "compiler/target/pass_tuning.h"

namespace hlod::dot_forms {

// dot(rows, matrix) => concatenate(dot(row, matrix), ...), with each of those as a reduction. Loop
// fusion makes one pass over the matrix of them. Null if the product is not of that kind.
Instruction* AsReductionsByRow(const Side& lhs, const Side& rhs, const PassTuning::Products& tuning,
                               Module& module, Builder& b);

}  // namespace hlod::dot_forms

#endif  // HLOD_COMPILER_PASSES_CANONICALIZE_FEW_ROWS_H_
