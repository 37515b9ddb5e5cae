// The operations on arrays. Each takes a verified instruction and the values of its operands, and
// the array that it returns may lack the layout of the instruction's shape.

#ifndef HLOD_COMPILER_INTERPRETER_OPERATIONS_H_
#define HLOD_COMPILER_INTERPRETER_OPERATIONS_H_

#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/base/cancellation.h"
#include "compiler/hlo/literal.h"
#include "compiler/hlo/module.h"

namespace hlod::interpreter {

using Operands = absl::Span<const Literal>;
using Result = absl::StatusOr<Literal>;

// The value of a variadic operation, which is a tuple unless it has one array.
inline Literal ArrayOrTuple(std::vector<Literal> arrays) {
  return arrays.size() == 1 ? std::move(arrays[0]) : Literal::Tuple(std::move(arrays));
}

// elementwise.cc
Literal Elementwise(const Instruction& instruction, Operands operands);
Literal Converted(const Literal& array, ElementType type);
Literal BitcastConvert(const Instruction& instruction, const Literal& operand);
Literal Iota(const Instruction& instruction);
Result Map(const Instruction& instruction, Operands operands, const CancelFlag* cancel);

// movement.cc
Literal Bitcast(const Instruction& instruction, const Literal& operand);
Literal Broadcast(const Instruction& instruction, const Literal& operand);
Literal Reverse(const Instruction& instruction, const Literal& operand);
Literal Slice(const Instruction& instruction, const Literal& operand);
Literal Pad(const Instruction& instruction, Operands operands);
Literal Concatenate(const Instruction& instruction, Operands operands);
Literal DynamicSlice(const Instruction& instruction, Operands operands);
Literal DynamicUpdateSlice(Operands operands);

// A start is clamped so that the slice fits, and a collapsed dimension counts as of size 1. Every
// element gathered from an empty array is zero.
Literal Gather(const Instruction& instruction, Operands operands);

// Updates apply in the row-major order of their indices. A window that does not fit whole is
// dropped.
Result Scatter(const Instruction& instruction, Operands operands, const CancelFlag* cancel);

// reductions.cc. Elements are folded in row-major order, after the initial value, which also stands
// for each element of a window's padding and holes. Plain sums and products round only once.
Result Reduce(const Instruction& instruction, Operands operands, const CancelFlag* cancel);
Result ReduceWindow(const Instruction& instruction, Operands operands, const CancelFlag* cancel);

// Padding is never selected, and a window that holds nothing else scatters nothing.
Result SelectAndScatter(const Instruction& instruction, Operands operands,
                        const CancelFlag* cancel);

// sorting.cc. Sorting is always stable; topk uses the total order, and the lower index on a tie.
Result Sort(const Instruction& instruction, Operands operands, const CancelFlag* cancel);
Literal Topk(const Instruction& instruction, const Literal& operand);

// products.cc. A convolution's padding and holes are zeros that take part in the products.
Result Dot(const Instruction& instruction, Operands operands, const CancelFlag* cancel);
Result Convolution(const Instruction& instruction, Operands operands, const CancelFlag* cancel);

// triangular.cc. Both read only the named triangle. Cholesky gives zeros in the other one, and a
// matrix that is NaN throughout for one that is not positive definite.
Result Cholesky(const Instruction& instruction, const Literal& operand, const CancelFlag* cancel);
Result TriangularSolve(const Instruction& instruction, Operands operands, const CancelFlag* cancel);

// fft.cc
Literal Fft(const Instruction& instruction, const Literal& operand);

// batch_norm.cc
Literal BatchNormInference(const Instruction& instruction, Operands operands);
Literal BatchNormTraining(const Instruction& instruction, Operands operands);
Literal BatchNormGrad(const Instruction& instruction, Operands operands);

// random.cc
Literal RngBitGenerator(const Instruction& instruction, const Literal& state);

// Element i comes from word i, w, of the u64 array that Philox generates from the state
// {Instruction::origin, 0, DrawCounter::Next()}:
//   uniform integers: a + w % (b - a), or a if they are equal;
//   uniform floats:   a + (b - a) * (w >> 11) * 2^-53 in f64, or a if that rounds to b;
//   normal:           a + b * sqrt(-2 log(((w >> 32) + 1) * 2^-32)) * cos(2 pi * u32(w) * 2^-32).
Literal Rng(const Instruction& instruction, Operands operands);

}  // namespace hlod::interpreter

#endif  // HLOD_COMPILER_INTERPRETER_OPERATIONS_H_
