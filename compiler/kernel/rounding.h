// Exact operations on f32 and f64 values, for any target.

#ifndef HLOD_COMPILER_KERNEL_ROUNDING_H_
#define HLOD_COMPILER_KERNEL_ROUNDING_H_

#include "compiler/kernel/builder.h"

namespace hlod::kernel {

Value CopySign(Value magnitude, Value sign);
Value RoundEven(Value x);
Value RoundAwayFromZero(Value x);
Value Floor(Value x);
Value Ceil(Value x);
Value Trunc(Value x);
Value Fmod(Value x, Value y);

// The operation `reduce-precision`, on a value of a type with these widths that `x` holds.
Value ReducePrecision(Value x, const TypeInfo& type, int exponent_bits, int mantissa_bits);

}  // namespace hlod::kernel

#endif  // HLOD_COMPILER_KERNEL_ROUNDING_H_
