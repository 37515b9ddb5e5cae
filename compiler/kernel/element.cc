#include "compiler/kernel/element.h"

#include <cmath>
#include <complex>
#include <cstdint>
#include <limits>
#include <optional>

#include "compiler/hlo/float_format.h"
#include "compiler/kernel/operators.h"

namespace hlod::kernel {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

bool IsNarrowFloat(ElementType type) { return IsFloat(type) && BitWidth(type) < 32; }

// The largest encoding, without its sign, that is a number.
uint64_t LargestFinite(const TypeInfo& info) {
  const uint64_t all = (uint64_t{1} << (info.exponent_bits + info.mantissa_bits)) - 1;
  switch (info.specials) {
    case FloatSpecials::kIeee:
      return all - (uint64_t{1} << info.mantissa_bits);
    case FloatSpecials::kNanAllOnes:
    case FloatSpecials::kExponentOnly:
      return all - 1;
    default:
      return all;
  }
}

// Rounds the bits above the low `count` to nearest even, and leaves those unspecified.
Value RoundHighBits(Value bits, int count) {
  return bits + ((uint64_t{1} << (count - 1)) - 1) + ((bits >> count) & 1);
}

Value ShiftRounding(Value bits, int count) { return RoundHighBits(bits, count) >> count; }

Value DecodeNarrowFloat(ElementType type, Value stored) {
  const TypeInfo& info = InfoOf(type);
  if (type == ElementType::kF16 && stored.builder->traits().has_f16_casts) {
    return Cast(Bitcast(stored, Type::kF16), Type::kF32);
  }
  const Value bits = Cast(stored, Type::kU32);
  if (type == ElementType::kBF16) return Bitcast(bits << 16, Type::kF32);
  if (info.specials == FloatSpecials::kExponentOnly) {
    const Value power = Select(bits == 0, 0x1p-127, Bitcast(bits << 23, Type::kF32));
    return Select(bits == 0xFF, kNan, power);
  }

  const uint32_t sign = 1U << (info.bits - 1);
  const Value magnitude = bits & (sign - 1);
  // One product would do for both cases, but a subnormal factor takes some cores 150 cycles.
  const Value normal = Bitcast(
      (magnitude << (23 - info.mantissa_bits)) + ((127 - info.exponent_bias) << 23), Type::kF32);
  const Value subnormal = Cast(AsSigned(magnitude), Type::kF32) *
                          std::ldexp(1.0, 1 - info.exponent_bias - info.mantissa_bits);
  Value value = Select(AsSigned(magnitude) < (1 << info.mantissa_bits), subnormal, normal);
  const uint64_t largest = LargestFinite(info);
  if (info.specials == FloatSpecials::kNanNegativeZero) {
    value = Select(bits == sign, kNan, value);
  } else if (info.specials != FloatSpecials::kFinite) {
    value = Select(magnitude > largest, kNan, value);
  }
  if (info.specials == FloatSpecials::kIeee) {
    value = Select(magnitude == largest + 1, kInfinity, value);
  }
  return Bitcast(AsUnsigned(value) | ((bits & sign) << (32 - info.bits)), Type::kF32);
}

// Rounds half up to a power of two. All that is not positive, or too large, is NaN.
Value EncodeExponent(Value value) {
  const Value bits = AsUnsigned(Cast(value, Type::kF64));
  const Value exponent = AsSigned((bits + (uint64_t{1} << 51)) >> 52) - (1023 - 127);
  return Select(value > 0, AtMost(AtLeast(exponent, 0), 0xFF), 0xFF);
}

constexpr uint32_t kHighHalf = 0xFFFF0000;

// Whether the low half of an f32 is known to be zero.
bool HoldsBf16(Value x) {
  const auto operand = [](Value of, int i) { return Value{of.builder, of.node().operands[i]}; };
  if (const std::optional<int64_t> bits = x.constant()) return (*bits & 0xFFFF) == 0;
  if (x.node().op == Op::kSplat) return HoldsBf16(operand(x, 0));
  if (x.node().op != Op::kBitcast) return x.node().op == Op::kRoundToBf16;
  const Value bits = operand(x, 0);
  return (bits.node().op == Op::kShl && operand(bits, 1).constant() == 16) ||
         (bits.node().op == Op::kAnd && operand(bits, 1).constant() == kHighHalf);
}

// An f32 whose high half is `x` in bf16.
Value RoundedInHighHalf(Value x) {
  if (HoldsBf16(x)) return x;
  if (HasShortcuts(x)) return Unary(Op::kRoundToBf16, x);
  const Value bits = AsUnsigned(x);
  const Value rounded = RoundHighBits(bits, 16);
  // A NaN that arithmetic on bf16 gives has a low half of zero too, so nothing carries into it.
  const Node node = x.node();
  const bool spares_nans = node.op >= Op::kAdd && node.op <= Op::kDiv &&
                           HoldsBf16({x.builder, node.operands[0]}) &&
                           HoldsBf16({x.builder, node.operands[1]});
  return Bitcast(spares_nans ? rounded : Select(IsNan(x), bits | 0x400000, rounded), Type::kF32);
}

// The encoding, in an integer as wide as `value`.
Value EncodeNarrowFloat(ElementType type, Value value) {
  const TypeInfo& to = InfoOf(type);
  const TypeInfo& from = InfoOf(value.type());
  if (to.specials == FloatSpecials::kExponentOnly) return EncodeExponent(value);
  const Value bits = AsUnsigned(value);
  if (from.bits == 32 && type == ElementType::kBF16)
    return AsUnsigned(RoundedInHighHalf(value)) >> 16;
  if (from.bits == 32 && type == ElementType::kF16 && value.builder->traits().has_f16_casts) {
    return Bitcast(Cast(value, Type::kF16), Type::kU16);
  }

  const Value magnitude = Abs(value);
  const Value normal = ShiftRounding(AsUnsigned(magnitude), from.mantissa_bits - to.mantissa_bits) -
                       (int64_t{from.exponent_bias - to.exponent_bias} << to.mantissa_bits);
  // Adding a number whose last place is the smallest subnormal makes the hardware round.
  const Value shifter =
      Like(value, std::ldexp(1.0, 1 - to.exponent_bias - to.mantissa_bits + from.mantissa_bits));
  const Value subnormal = AsUnsigned(magnitude + shifter) - AsUnsigned(shifter);
  Value code = Select(magnitude < std::ldexp(1.0, 1 - to.exponent_bias), subnormal, normal);
  code = Select(code > LargestFinite(to), EncodeFloat(type, kInfinity), code);

  Value sign = (bits >> (from.bits - 1)) << (to.bits - 1);
  if (to.specials == FloatSpecials::kNanNegativeZero) sign = Select(code == 0, 0, sign);
  if (to.specials == FloatSpecials::kFinite) {
    return Select(IsNan(value), EncodeFloat(type, kNan), code | sign);
  }
  return Select(IsNan(value), EncodeFloat(type, kNan), code) | sign;
}

}  // namespace

Type ComputeTypeOf(ElementType type) {
  if (IsNarrowFloat(type)) return Type::kF32;
  if (BitWidth(type) < 8) return IntegerType(8, IsSigned(type));
  return RealTypeOf(type);
}

Type StorageTypeOf(ElementType type) {
  if (IsNarrowFloat(type) || type == ElementType::kPred) {
    return IntegerType(8 * ByteWidth(type), false);
  }
  return ComputeTypeOf(type);
}

Value Decode(ElementType type, Value stored) {
  if (type == ElementType::kPred) return stored != 0;
  if (IsNarrowFloat(type)) return DecodeNarrowFloat(type, stored);
  const int unused = 8 - BitWidth(type);
  return unused > 0 ? (stored << unused) >> unused : stored;
}

Value Encode(ElementType type, Value value) {
  if (IsNarrowFloat(type)) {
    value = EncodeNarrowFloat(type, value);
  } else if (BitWidth(type) < 8) {
    value = value & ((1 << BitWidth(type)) - 1);
  }
  return Cast(value, StorageTypeOf(type));
}

Value Narrow(ElementType type, Value value) {
  if (type == ElementType::kBF16 && value.type() == Type::kF32) {
    const Value rounded = RoundedInHighHalf(value);
    return HoldsBf16(rounded) ? rounded : Bitcast(AsUnsigned(rounded) & kHighHalf, Type::kF32);
  }
  return ComputeTypeOf(type) == RealTypeOf(type) ? value : Decode(type, Encode(type, value));
}

Element ConstantElement(Builder& builder, const Literal& literal, int64_t position) {
  const ElementType type = literal.shape().type();
  const Type held = ComputeTypeOf(type);
  if (IsComplex(type)) {
    const std::complex<double> value = literal.GetComplex(position);
    return {builder.Number(held, value.real()), builder.Number(held, value.imag())};
  }
  if (IsNarrowFloat(type)) return {builder.Number(held, literal.GetDouble(position))};
  return {builder.Bits(held, IsFloat(type) ? literal.GetBits(position) : literal.GetInt(position))};
}

Element ZeroElement(Builder& builder, ElementType type) {
  const Value zero = builder.Bits(ComputeTypeOf(type), 0);
  return {zero, IsComplex(type) ? zero : Value{}};
}

Element SelectElement(Value condition, const Element& a, const Element& b) {
  return {Select(condition, a.real, b.real), a.imag ? Select(condition, a.imag, b.imag) : Value{}};
}

}  // namespace hlod::kernel
