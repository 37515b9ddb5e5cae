#ifndef HLOD_COMPILER_KERNEL_COMPLEX_H_
#define HLOD_COMPILER_KERNEL_COMPLEX_H_

#include "absl/types/span.h"
#include "compiler/hlo/opcode.h"
#include "compiler/kernel/element.h"

namespace hlod::kernel {

// An elementwise operation whose operands are complex, other than compare, convert, copy, select,
// clamp and those that Combine takes. The result of abs, real and imag has no imaginary part.
Element LowerComplex(Opcode opcode, absl::Span<const Element> operands);

}  // namespace hlod::kernel

#endif  // HLOD_COMPILER_KERNEL_COMPLEX_H_
