// What the expansions of linear algebra are written in. A matrix is an array of [batch, rows,
// columns].

#ifndef HLOD_COMPILER_PASSES_EXPAND_MATRIX_FORMULAS_H_
#define HLOD_COMPILER_PASSES_EXPAND_MATRIX_FORMULAS_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/hlo/module.h"
#include "compiler/rewrite/formula.h"

namespace hlod::matrix {

inline constexpr ElementType kIndex = ElementType::kS32;

// Merges all but the last `rank` dimensions into the batch, and widens a narrow float.
Term Batched(Instruction* x, Builder& builder, int64_t rank = 2);

// The inverse, to the given type and sizes.
Instruction* Unbatched(Term x, const Shape& shape);

Term Flip(Term x);  // The transpose.
Term Conjugate(Term x);
Term Times(Term a, Term b);
Term Part(Term x, int64_t dim, SliceDim range);

// Each element's index along `dim`.
Term Coordinate(Term x, int64_t dim);

// `count` rows or columns from a computed index on, and the array with those replaced.
Term Lines(Term x, int64_t dim, Instruction* first, int64_t count = 1);
Term WithLines(Term x, int64_t dim, Instruction* first, Term lines);

// Repeats `x` over the sizes of `model`, whose dimensions `dims` are those of `x`.
Term Over(Term x, Term model, DimSpan dims);

// Combines along `dims` from zero, or from true for `and`.
Term Fold(Opcode opcode, Term x, DimSpan dims, Module& module);

// `x` in the batch entries where `is_valid` holds, and NaN in the others.
Term OrNan(Term x, Term is_valid);

// Loops. The functions must use no term but those that they are given.
using State = std::vector<Term>;
State RepeatWhile(Module& module, const State& initial, absl::FunctionRef<Term(const State&)> test,
                  absl::FunctionRef<State(const State&)> step);
State Repeat(Module& module, int64_t trips, State initial,
             absl::FunctionRef<State(Term trip, const State&)> step);

// The x for which a x = b. Only the lower triangle of `a` is read. It is in expand_triangular.cc.
Term SolveLower(Term a, Term b, bool unit_diagonal, Module& module);

}  // namespace hlod::matrix

#endif  // HLOD_COMPILER_PASSES_EXPAND_MATRIX_FORMULAS_H_
