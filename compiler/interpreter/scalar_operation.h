#ifndef HLOD_COMPILER_INTERPRETER_SCALAR_OPERATION_H_
#define HLOD_COMPILER_INTERPRETER_SCALAR_OPERATION_H_

#include <cstdint>

#include "compiler/hlo/element.h"
#include "compiler/hlo/module.h"

namespace hlod::interpreter {

// The meaning of an elementwise instruction on one element of each operand. It computes in 64-bit
// integers, double or complex<double>, and wraps or rounds the result to the instruction's type.
// Operands that the instruction does not have are ignored.
ElementBits ApplyElementwise(const Instruction& instruction, ElementBits a, ElementBits b,
                             ElementBits c);

// A key whose order as a signed integer is that of the elements. Floats are in the total order:
// -NaN < -inf < ... < -0 < +0 < ... < +inf < +NaN. Not for complex types.
int64_t TotalOrderKey(ElementType type, ElementBits element);

}  // namespace hlod::interpreter

#endif  // HLOD_COMPILER_INTERPRETER_SCALAR_OPERATION_H_
