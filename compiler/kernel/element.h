// How an element of each HLO type is held in a kernel.

#ifndef HLOD_COMPILER_KERNEL_ELEMENT_H_
#define HLOD_COMPILER_KERNEL_ELEMENT_H_

#include "absl/container/inlined_vector.h"
#include "compiler/hlo/element_type.h"
#include "compiler/hlo/literal.h"
#include "compiler/kernel/builder.h"

namespace hlod::kernel {

// A float narrower than f32 is held as the f32 of equal value, an integer narrower than a byte as
// the byte of equal value, and a complex number as its two parts.
struct Element {
  Value real;
  Value imag;  // Only if complex.
};
using Elements = absl::InlinedVector<Element, 2>;

// The type of the values that hold an element, and of those that store it or one of its parts.
Type ComputeTypeOf(ElementType type);
Type StorageTypeOf(ElementType type);

// Between those two, for a type that is not complex. Encode rounds to nearest even, or wraps.
// For a narrow float, it takes an f32 or an f64.
Value Decode(ElementType type, Value stored);
Value Encode(ElementType type, Value value);

// Decode(Encode(value)), for the result of an operation that was carried out in the compute type.
Value Narrow(ElementType type, Value value);

Element ConstantElement(Builder& builder, const Literal& literal, int64_t position = 0);
Element ZeroElement(Builder& builder, ElementType type);
Element SelectElement(Value condition, const Element& a, const Element& b);

}  // namespace hlod::kernel

#endif  // HLOD_COMPILER_KERNEL_ELEMENT_H_
