#include "compiler/hlo/float_format.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace hlod {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

uint64_t Ones(int count) { return (uint64_t{1} << count) - 1; }

uint64_t SignBit(const TypeInfo& format) {
  if (format.specials == FloatSpecials::kExponentOnly) return 0;
  return uint64_t{1} << (format.bits - 1);
}

// The encoding of the largest finite value. Encodings of non-negative values are ordered.
uint64_t LargestMagnitude(const TypeInfo& format) {
  const uint64_t all = Ones(format.exponent_bits + format.mantissa_bits);
  switch (format.specials) {
    case FloatSpecials::kIeee:
      return all - Ones(format.mantissa_bits) - 1;
    case FloatSpecials::kNanAllOnes:
    case FloatSpecials::kExponentOnly:
      return all - 1;
    default:
      return all;
  }
}

uint64_t EncodeNan(const TypeInfo& format, uint64_t sign) {
  const uint64_t beyond_finite = LargestMagnitude(format) + 1;
  switch (format.specials) {
    case FloatSpecials::kIeee:
      return sign | beyond_finite | uint64_t{1} << (format.mantissa_bits - 1);
    case FloatSpecials::kNanNegativeZero:
      return SignBit(format);
    case FloatSpecials::kFinite:
      return sign ^ SignBit(format);
    default:
      return sign | beyond_finite;
  }
}

uint64_t EncodeOverflow(const TypeInfo& format, uint64_t sign) {
  if (format.specials == FloatSpecials::kIeee) return sign | (LargestMagnitude(format) + 1);
  if (format.specials == FloatSpecials::kFinite) return sign | LargestMagnitude(format);
  return EncodeNan(format, sign);
}

uint64_t EncodePowerOfTwo(const TypeInfo& format, double value) {
  if (!(value > 0) || std::isinf(value)) return EncodeNan(format, 0);
  // ml_dtypes treats the smallest value as a subnormal, and so rounds up all that lies above it.
  const double smallest = std::ldexp(1.0, -format.exponent_bias);
  if (value < 2 * smallest) return value > smallest ? 1 : 0;
  const int exponent = std::ilogb(value);
  const int rounded = exponent + (std::scalbn(value, -exponent) >= 1.5 ? 1 : 0);
  return std::min<uint64_t>(rounded + format.exponent_bias, EncodeNan(format, 0));
}

}  // namespace

double DecodeFloat(ElementType type, uint64_t bits) {
  if (type == ElementType::kF64) return std::bit_cast<double>(bits);
  if (type == ElementType::kF32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  const TypeInfo& format = InfoOf(type);
  const double sign = (bits & SignBit(format)) != 0 ? -1 : 1;
  const uint64_t magnitude = bits & Ones(format.exponent_bits + format.mantissa_bits);
  const uint64_t fraction = magnitude & Ones(format.mantissa_bits);
  const int exponent = static_cast<int>(magnitude >> format.mantissa_bits);
  if (magnitude > LargestMagnitude(format)) {
    const bool infinite = format.specials == FloatSpecials::kIeee && fraction == 0;
    return std::copysign(infinite ? kInfinity : kNan, sign);
  }
  if (format.specials == FloatSpecials::kNanNegativeZero && magnitude == 0 && sign < 0) {
    return -kNan;
  }
  const bool subnormal = exponent == 0 && format.specials != FloatSpecials::kExponentOnly;
  const uint64_t significand = subnormal ? fraction : fraction + Ones(format.mantissa_bits) + 1;
  const int scale = (subnormal ? 1 : exponent) - format.exponent_bias - format.mantissa_bits;
  return sign * std::ldexp(static_cast<double>(significand), scale);
}

uint64_t EncodeFloat(ElementType type, double value) {
  if (type == ElementType::kF64) return std::bit_cast<uint64_t>(value);
  if (type == ElementType::kF32) return std::bit_cast<uint32_t>(static_cast<float>(value));
  const TypeInfo& format = InfoOf(type);
  if (format.specials == FloatSpecials::kExponentOnly) return EncodePowerOfTwo(format, value);
  const uint64_t sign = std::signbit(value) ? SignBit(format) : 0;
  if (std::isnan(value)) return EncodeNan(format, sign);
  if (std::isinf(value)) return EncodeOverflow(format, sign);

  // Count units in the last place. The count includes the implicit one, which steps the exponent
  // field, as does a carry out of the mantissa.
  const int lowest = 1 - format.exponent_bias;
  const int exponent = value == 0 ? lowest : std::max(std::ilogb(value), lowest);
  const double units =
      std::nearbyint(std::scalbn(std::abs(value), format.mantissa_bits - exponent));
  const uint64_t magnitude = (static_cast<uint64_t>(exponent - lowest) << format.mantissa_bits) +
                             static_cast<uint64_t>(units);
  if (magnitude > LargestMagnitude(format)) return EncodeOverflow(format, sign);
  if (magnitude == 0 && format.specials == FloatSpecials::kNanNegativeZero) return 0;
  return sign | magnitude;
}

double LargestFinite(ElementType type) { return DecodeFloat(type, LargestMagnitude(InfoOf(type))); }

}  // namespace hlod
