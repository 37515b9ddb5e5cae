#include "compiler/hlo/element.h"

#include <bit>
#include <cmath>

#include "compiler/hlo/float_format.h"

namespace hlod {
namespace {

// Converts an integer for a later rounding to `type`. For a type narrower than double the bits that
// do not fit become one sticky bit, so that the two roundings equal one.
double MagnitudeToDouble(ElementType type, uint64_t magnitude) {
  const int excess = std::bit_width(magnitude) - 53;
  if (excess > 0 && RealTypeOf(type) != ElementType::kF64 && LowBits(magnitude, excess) != 0) {
    magnitude = (magnitude >> excess | 1) << excess;
  }
  return static_cast<double>(magnitude);
}

uint64_t SaturateToInteger(ElementType type, double value) {
  if (std::isnan(value)) return 0;
  const int value_bits = BitWidth(type) - (IsSigned(type) ? 1 : 0);
  const uint64_t highest = LowBits(~uint64_t{0}, value_bits);
  const double limit = std::ldexp(1.0, value_bits);
  if (value >= limit) return highest;
  if (IsUnsigned(type)) return value <= 0 ? 0 : static_cast<uint64_t>(value);
  return value <= -limit ? ~highest : static_cast<uint64_t>(static_cast<int64_t>(value));
}

}  // namespace

int64_t ElementToInt(ElementType type, ElementBits element) {
  const TypeInfo& info = InfoOf(type);
  if (info.kind == TypeKind::kSigned) return SignExtend(element.low, info.bits);
  return static_cast<int64_t>(element.low);
}

double ElementToDouble(ElementType type, ElementBits element) {
  switch (InfoOf(type).kind) {
    case TypeKind::kFloat:
      return DecodeFloat(type, element.low);
    case TypeKind::kComplex:
      return DecodeFloat(RealTypeOf(type), element.low);
    case TypeKind::kSigned:
      return static_cast<double>(ElementToInt(type, element));
    default:
      return static_cast<double>(element.low);
  }
}

std::complex<double> ElementToComplex(ElementType type, ElementBits element) {
  const double real = ElementToDouble(type, element);
  if (type == ElementType::kC64) return {real, DecodeFloat(ElementType::kF32, element.low >> 32)};
  if (type == ElementType::kC128) return {real, DecodeFloat(ElementType::kF64, element.high)};
  return real;
}

ElementBits ElementFromInt(ElementType type, int64_t value) {
  const auto bits = static_cast<uint64_t>(value);
  if (type == ElementType::kPred) return {value != 0 ? 1U : 0U};
  if (IsInteger(type)) return {LowBits(bits, BitWidth(type))};
  return ElementFromDouble(
      type, value < 0 ? -MagnitudeToDouble(type, -bits) : MagnitudeToDouble(type, bits));
}

ElementBits ElementFromDouble(ElementType type, double value) {
  switch (InfoOf(type).kind) {
    case TypeKind::kFloat:
      return {EncodeFloat(type, value)};
    case TypeKind::kComplex:
      return {EncodeFloat(RealTypeOf(type), value)};
    case TypeKind::kPred:
      return {value != 0 ? 1U : 0U};
    default:
      return {LowBits(SaturateToInteger(type, value), BitWidth(type))};
  }
}

ElementBits ElementFromComplex(ElementType type, std::complex<double> value) {
  ElementBits element = ElementFromDouble(type, value.real());
  if (type == ElementType::kC64) element.low |= EncodeFloat(ElementType::kF32, value.imag()) << 32;
  if (type == ElementType::kC128) element.high = EncodeFloat(ElementType::kF64, value.imag());
  return element;
}

ElementBits ConvertElement(ElementType from, ElementType to, ElementBits element) {
  if (from == to) return element;
  if (IsFloat(from)) return ElementFromDouble(to, DecodeFloat(from, element.low));
  if (IsComplex(from)) return ElementFromComplex(to, ElementToComplex(from, element));
  if (from == ElementType::kU64 && (IsFloat(to) || IsComplex(to))) {
    return ElementFromDouble(to, MagnitudeToDouble(to, element.low));
  }
  return ElementFromInt(to, ElementToInt(from, element));
}

}  // namespace hlod
