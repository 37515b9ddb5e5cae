// Recognises the shapes of HLO that several passes and lowerings care about.

#ifndef HLOD_COMPILER_REWRITE_PATTERNS_H_
#define HLOD_COMPILER_REWRITE_PATTERNS_H_

#include <cstdint>
#include <optional>

#include "compiler/hlo/module.h"

namespace hlod {

// Equal where HasSameOperationButForCallees holds.
size_t HashOfOperation(const Instruction& instruction);

// The scalar that every element equals, if `value` is a scalar constant or a broadcast of one.
const Literal* AsSplat(const Instruction* value);

// Whether that scalar is real and equals `number`, with the same sign if it is a float's zero.
bool IsSplatOf(const Instruction* value, double number);

// The opcode, if `reducer` applies one commutative operation to its two parameters.
std::optional<Opcode> AsCommutativeReducer(const Computation& reducer);

// The scalar i for which opcode(i, x) is x, bit for bit. Complex types have one only for `add`,
// and narrow floats lack some.
std::optional<Literal> IdentityOf(Opcode opcode, ElementType type);

// Whether `reducer` takes (value, index) pairs to the one with the extreme value, a NaN first, and
// to the lower index on a tie. This is how JAX spells argmax and argmin. With distinct indices, it
// does not depend on the order of the pairs unless two values are NaN.
bool IsArgExtremeReducer(const Computation& reducer);

// A reduce-window that is a running reduction along one dimension.
struct Cumulative {
  int64_t dimension;
  bool reversed;  // Runs from the end.
};
std::optional<Cumulative> AsCumulative(const Instruction& instruction);

// How many elements each result of a reduce, reduce-window, dot or convolution combines.
int64_t TermCount(const Instruction& instruction);

// How many windows a scatter places.
int64_t WindowCount(const Instruction& scatter);

// Whether a reduce, reduce-window or scatter adds up real or complex floats.
bool IsFloatSum(const Instruction& instruction);

// Whether it converts an integer of at most 8 bits to bf16 or f16, which hold all of those.
bool IsExactConversionOfByte(const Instruction& instruction);

// The operand whose buffer a reshape shares, through any chain of them.
const Instruction* StripReshapes(const Instruction* value);

// Whether a transpose keeps the order of the elements in memory.
bool TransposeIsReshape(const Instruction& transpose);

}  // namespace hlod

#endif  // HLOD_COMPILER_REWRITE_PATTERNS_H_
