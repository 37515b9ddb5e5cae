// What each elementwise operation does, on every element type, in the kernel IR.

#ifndef HLOD_COMPILER_KERNEL_ARITHMETIC_H_
#define HLOD_COMPILER_KERNEL_ARITHMETIC_H_

#include "absl/types/span.h"
#include "compiler/hlo/module.h"
#include "compiler/kernel/element.h"

namespace hlod::kernel {

// `instruction` is elementwise. The result is rounded or wrapped to its type.
Element LowerElementwise(const Instruction& instruction, absl::Span<const Element> operands);

// An operation with the trait kCommutative, carried out in the compute type and not narrowed, so
// that a reduction can accumulate in f32.
Element Combine(Opcode opcode, const Element& a, const Element& b);

// The operation `convert`.
Element Convert(const Element& x, ElementType from, ElementType to);

}  // namespace hlod::kernel

#endif  // HLOD_COMPILER_KERNEL_ARITHMETIC_H_
