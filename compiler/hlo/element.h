// One element of an array, and the conversions between element types.

#ifndef HLOD_COMPILER_HLO_ELEMENT_H_
#define HLOD_COMPILER_HLO_ELEMENT_H_

#include <complex>
#include <cstdint>

#include "compiler/hlo/element_type.h"

namespace hlod {

// An element's encoding, zero-extended. Its type is known from elsewhere.
struct ElementBits {
  uint64_t low = 0;
  uint64_t high = 0;  // The imaginary part of a c128.
  bool operator==(const ElementBits&) const = default;
};

inline uint64_t LowBits(uint64_t bits, int count) {
  return count >= 64 ? bits : bits & ((uint64_t{1} << count) - 1);
}

inline int64_t SignExtend(uint64_t bits, int count) {
  return static_cast<int64_t>(bits << (64 - count)) >> (64 - count);
}

int64_t ElementToInt(ElementType type, ElementBits element);  // pred and integers; a u64 wraps.
double ElementToDouble(ElementType type,
                       ElementBits element);  // Of a complex number, the real part.
std::complex<double> ElementToComplex(ElementType type, ElementBits element);

// These define `convert`. Integers wrap. Floats round once, to nearest even; on the way to an
// integer they truncate and saturate, and NaN gives 0. A pred is true unless the value is zero.
// A type that is not complex takes the real part.
ElementBits ElementFromInt(ElementType type, int64_t value);
ElementBits ElementFromDouble(ElementType type, double value);
ElementBits ElementFromComplex(ElementType type, std::complex<double> value);
ElementBits ConvertElement(ElementType from, ElementType to, ElementBits element);

}  // namespace hlod

#endif  // HLOD_COMPILER_HLO_ELEMENT_H_
