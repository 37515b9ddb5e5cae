#include "compiler/kernel/arithmetic.h"

#include <cmath>
#include <cstdint>
#include <limits>
#include <utility>

#include "compiler/kernel/complex.h"
#include "compiler/kernel/math.h"
#include "compiler/kernel/operators.h"
#include "compiler/kernel/rounding.h"

namespace hlod::kernel {
namespace {

// Propagates NaN, and orders -0 below 0.
Value FloatExtreme(bool maximum, Value a, Value b) {
  if (HasShortcuts(a)) return a.builder->Apply(maximum ? Op::kMax : Op::kMin, a.type(), a, b);
  if (a.constant()) std::swap(a, b);
  if (const std::optional<int64_t> bits = b.constant()) {
    const TypeInfo& info = InfoOf(b.type());
    const uint64_t sign = uint64_t{1} << (info.bits - 1);
    const uint64_t magnitude = static_cast<uint64_t>(*bits) & (sign - 1);
    if (magnitude > sign - (uint64_t{1} << info.mantissa_bits)) return b;  // NaN
    // On a tie, the constant wins only if it is the zero that should.
    if (magnitude == 0 && (*bits == 0) == maximum) return Select(maximum ? a <= b : a >= b, b, a);
    return maximum ? AtLeast(a, b) : AtMost(a, b);
  }
  // The two orders differ only for two zeros or a NaN. The union of their bits is then -0 or a NaN.
  if (!maximum) return Bitcast(AsUnsigned(AtMost(a, b)) | AsUnsigned(AtMost(b, a)), a.type());
  const Value both = AsUnsigned(AtLeast(a, b)) & AsUnsigned(AtLeast(b, a));
  return Bitcast(both | Select(Unordered(a, b), Like(both, -1), 0), a.type());
}

Value CombineReal(Opcode opcode, Value a, Value b) {
  const bool is_pred = a.type() == Type::kPred;
  switch (opcode) {
    case Opcode::kAdd:
      return is_pred ? a | b : a + b;
    case Opcode::kMultiply:
      return is_pred ? a & b : a * b;
    case Opcode::kMaximum:
      if (IsFloat(a.type())) return FloatExtreme(true, a, b);
      return is_pred ? a | b : AtLeast(a, b);
    case Opcode::kMinimum:
      if (IsFloat(a.type())) return FloatExtreme(false, a, b);
      return is_pred ? a & b : AtMost(a, b);
    case Opcode::kAnd:
      return a & b;
    case Opcode::kOr:
      return a | b;
    default:
      return a ^ b;
  }
}

Value CompareReal(Direction direction, Value a, Value b) {
  switch (direction) {
    case Direction::kEq:
      return a == b;
    case Direction::kNe:
      return a != b;
    case Direction::kLt:
      return a < b;
    case Direction::kLe:
      return a <= b;
    case Direction::kGt:
      return a > b;
    case Direction::kGe:
      return a >= b;
  }
  return {};
}

// An integer that orders floats as -NaN < -inf < -0 < 0 < inf < NaN.
Value TotalOrderKey(Value x) {
  const Value bits = AsSigned(x);
  return bits ^ AsSigned(AsUnsigned(bits >> (BitWidth(x.type()) - 1)) >> 1);
}

// Complex numbers are ordered by their real parts, then by their imaginary parts.
Value Compare(Direction direction, bool total_order, const Element& a, const Element& b) {
  if (a.imag) {
    if (direction == Direction::kEq) return (a.real == b.real) & (a.imag == b.imag);
    return Select(a.real == b.real, CompareReal(direction, a.imag, b.imag),
                  CompareReal(direction, a.real, b.real));
  }
  if (!total_order || !IsFloat(a.real.type())) return CompareReal(direction, a.real, b.real);
  return CompareReal(direction, TotalOrderKey(a.real), TotalOrderKey(b.real));
}

// A CPU divides vectors of floats only. With room for every bit and a few more, a quotient that is
// not whole never rounds to a whole one.
bool DividesAsFloats(Value a, Value b) {
  return a.builder->traits().divides_floats_faster && std::max(a.lanes(), b.lanes()) > 1 &&
         BitWidth(a.type()) <= 32 && !b.constant();
}

// x / 0 is -1 and x % 0 is x; the lowest value over -1 is itself, and leaves 0.
Value DivideIntegers(bool remainder, Value a, Value b) {
  const Value by_zero = b == 0;
  Value traps = by_zero;
  if (IsSigned(a.type())) {
    traps = traps | ((b == -1) & (a == uint64_t{1} << (BitWidth(a.type()) - 1)));
  }
  const Value divisor = Select(traps, 1, b);
  if (DividesAsFloats(a, b)) {
    const Type real = BitWidth(a.type()) < 32 ? Type::kF32 : Type::kF64;
    const Value quotient = Cast(Cast(a, real) / Cast(divisor, real), a.type());
    return remainder ? Select(by_zero, a, a - quotient * divisor) : Select(by_zero, -1, quotient);
  }
  return remainder ? Select(by_zero, a, a % divisor) : Select(by_zero, -1, a / divisor);
}

// By squaring. A negative power is 0, unless the base is 1 or -1.
Value IntegerPower(Value base, Value exponent) {
  Builder& builder = *base.builder;
  const int lanes = std::max(base.lanes(), exponent.lanes());
  const bool is_signed = IsSigned(base.type());
  const Value start = is_signed ? Select(exponent < 0, exponent & 1, exponent) : exponent;
  const Variable left = builder.NewVariable(builder.Splat(start, lanes));
  const Variable square = builder.NewVariable(builder.Splat(base, lanes));
  const Variable product = builder.NewVariable(builder.Splat(Like(base, 1), lanes));
  builder.Loop(4, [&] {
    const Value bits = builder.Get(left);
    builder.BreakUnless(Any(bits != 0));
    const Value factor = builder.Get(square);
    builder.Set(product, builder.Get(product) * Select((bits & 1) != 0, factor, 1));
    builder.Set(square, factor * factor);
    builder.Set(left, bits >> 1);
  });
  const Value power = builder.Get(product);
  return is_signed ? Select((exponent < 0) & (base != 1) & (base != -1), 0, power) : power;
}

// Of two integers of `bits` bits. Those of 64 are multiplied in two digits, the first with the
// sign.
Value HighHalfOfProduct(Value a, Value b, int bits) {
  if (bits < 64) {
    const Type wide = IntegerType(2 * BitWidth(a.type()), IsSigned(a.type()));
    return Cast(Cast(a, wide) * Cast(b, wide) >> bits, a.type());
  }
  auto low = [](Value x) { return x & UINT32_MAX; };
  const Value middle = (a >> 32) * low(b) + low(low(a) * low(b) >> 32);
  const Value other = low(a) * (b >> 32) + low(middle);
  return (a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32);
}

Value LowerInteger(Opcode opcode, ElementType type, Value a, Value b) {
  const int bits = BitWidth(type);
  const int unused = BitWidth(a.type()) - bits;
  auto low_bits = [&](Value x) { return (AsUnsigned(x) << unused) >> unused; };
  auto like_a = [&](Value x) { return Bitcast(x, a.type()); };
  switch (opcode) {
    case Opcode::kAbs:
      return IsSigned(type) ? Abs(a) : a;
    case Opcode::kNegate:
      return -a;
    case Opcode::kSign:
      return AtMost(IsSigned(type) ? AtLeast(a, -1) : a, 1);
    case Opcode::kPopcnt:
      return like_a(Unary(Op::kPopcount, low_bits(a)));
    case Opcode::kCountLeadingZeros:
      return like_a(Unary(Op::kLeadingZeros, low_bits(a)) - unused);
    case Opcode::kSubtract:
      return a - b;
    case Opcode::kDivide:
    case Opcode::kRemainder:
      return DivideIntegers(opcode == Opcode::kRemainder, a, b);
    case Opcode::kMulhi:
      return HighHalfOfProduct(a, b, bits);
    case Opcode::kPower:
      return IntegerPower(a, b);
    case Opcode::kShiftLeft:
      return Select(low_bits(b) < bits, a << b, 0);
    case Opcode::kShiftRightLogical:
      return Select(low_bits(b) < bits, like_a(low_bits(a) >> low_bits(b)), 0);
    case Opcode::kShiftRightArithmetic:
      return like_a(((AsSigned(a) << unused) >> unused) >> AsSigned(AtMost(low_bits(b), bits - 1)));
    default:
      return {};
  }
}

Value LowerFloat(Opcode opcode, Value a, Value b) {
  constexpr std::pair<Opcode, Value (*)(Value)> kFunctions[] = {
      {Opcode::kAbs, Abs},
      {Opcode::kAcos, Acos},
      {Opcode::kAcosh, Acosh},
      {Opcode::kAsin, Asin},
      {Opcode::kAsinh, Asinh},
      {Opcode::kAtanh, Atanh},
      {Opcode::kCbrt, Cbrt},
      {Opcode::kCeil, Ceil},
      {Opcode::kCosh, Cosh},
      {Opcode::kCosine, Cos},
      {Opcode::kErf, Erf},
      {Opcode::kExponential, Exp},
      {Opcode::kExponentialMinusOne, Expm1},
      {Opcode::kFloor, Floor},
      {Opcode::kExp2, Exp2},
      {Opcode::kLog, Log},
      {Opcode::kLog2, Log2},
      {Opcode::kLogPlusOne, Log1p},
      {Opcode::kLogistic, Logistic},
      {Opcode::kRoundNearestAfz, RoundAwayFromZero},
      {Opcode::kRoundNearestEven, RoundEven},
      {Opcode::kSine, Sin},
      {Opcode::kSinh, Sinh},
      {Opcode::kSqrt, Sqrt},
      {Opcode::kTan, Tan},
      {Opcode::kTanh, Tanh},
  };
  for (const auto& [own, function] : kFunctions) {
    if (own == opcode) return function(a);
  }
  switch (opcode) {
    case Opcode::kNegate:
      return -a;
    case Opcode::kSign:
      return Select(Abs(a) > 0, CopySign(Like(a, 1), a), a);
    case Opcode::kIsFinite:
      return Abs(a) < std::numeric_limits<double>::infinity();
    case Opcode::kRsqrt:
      return 1 / Sqrt(a);
    case Opcode::kReal:
      return a;
    case Opcode::kImag:
      return Like(a, 0);
    case Opcode::kSubtract:
      return a - b;
    case Opcode::kDivide:
      return a / b;
    case Opcode::kRemainder:
      return Fmod(a, b);
    case Opcode::kPower:
      return Pow(a, b);
    case Opcode::kAtan2:
      return Atan2(a, b);
    default:
      return {};
  }
}

// Whether the result is always one that its type can hold, so that narrowing it would do nothing.
bool IsExact(Opcode opcode, ElementType type) {
  const FloatSpecials specials = InfoOf(type).specials;
  const bool symmetric = IsFloat(type) && specials != FloatSpecials::kNanNegativeZero &&
                         specials != FloatSpecials::kExponentOnly;
  return opcode == Opcode::kMaximum || opcode == Opcode::kMinimum ||
         (symmetric && (opcode == Opcode::kNegate || opcode == Opcode::kAbs));
}

// Saturates, and takes NaN to 0.
Value FloatToInteger(Value x, ElementType to) {
  const int magnitude_bits = BitWidth(to) - (IsSigned(to) ? 1 : 0);
  const uint64_t highest = ~uint64_t{0} >> (64 - magnitude_bits);
  const double limit = std::ldexp(1.0, magnitude_bits);
  const Value bounded = AtLeast(Select(IsNan(x), 0, x), IsSigned(to) ? -limit : 0.0);
  return Select(x >= limit, highest, Cast(bounded, ComputeTypeOf(to)));
}

// An f32 or f64 that rounds to a narrow float as the integer itself would.
Value IntegerToWideFloat(Value x) {
  const int bits = BitWidth(x.type());
  if (bits == 64) {
    // Where f64 would round, keep what it drops as one sticky bit instead.
    const Value sticky = (x | ((x & 0x7FF) + 0x7FF)) & ~int64_t{0x7FF};
    x = Select(AsUnsigned(x + (int64_t{1} << 53)) < int64_t{1} << 54, x, sticky);
  }
  return Cast(x, bits <= 16 ? Type::kF32 : Type::kF64);
}

Value ConvertReal(Value x, ElementType from, ElementType to) {
  const Type held = ComputeTypeOf(to);
  if (from == to) return x;
  if (to == ElementType::kPred) return x != 0;
  if (IsInteger(to)) return IsFloat(from) ? FloatToInteger(x, to) : Narrow(to, Cast(x, held));
  if (held == to) return Cast(x, to);
  return Narrow(to, IsFloat(from) ? x : IntegerToWideFloat(x));
}

}  // namespace

Element Combine(Opcode opcode, const Element& a, const Element& b) {
  if (!a.imag) return {CombineReal(opcode, a.real, b.real)};
  switch (opcode) {
    case Opcode::kAdd:
      return {a.real + b.real, a.imag + b.imag};
    case Opcode::kMultiply:
      return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
    default: {
      const Direction keeps = opcode == Opcode::kMaximum ? Direction::kGe : Direction::kLe;
      return SelectElement(Compare(keeps, false, a, b), a, b);
    }
  }
}

Element Convert(const Element& x, ElementType from, ElementType to) {
  if (x.imag && to == ElementType::kPred) return {(x.real != 0) | (x.imag != 0)};
  const Value real = ConvertReal(x.real, RealTypeOf(from), RealTypeOf(to));
  if (!IsComplex(to)) return {real};
  return {real, x.imag ? Cast(x.imag, real.type()) : Like(real, 0)};
}

Element LowerElementwise(const Instruction& instruction, absl::Span<const Element> operands) {
  const Opcode opcode = instruction.opcode;
  const Attributes& attributes = instruction.attributes();
  const ElementType type = instruction.operand(0)->type();
  const Element& a = operands[0];
  const Element& b = operands[operands.size() > 1 ? 1 : 0];
  switch (opcode) {
    case Opcode::kCopy:
      return a;
    case Opcode::kSelect:
      return SelectElement(a.real, b, operands[2]);
    case Opcode::kClamp:
      return Combine(Opcode::kMinimum, Combine(Opcode::kMaximum, a, b), operands[2]);
    case Opcode::kCompare:
      return {Compare(attributes.direction, attributes.total_order, a, b)};
    case Opcode::kConvert:
      return Convert(a, type, instruction.type());
    case Opcode::kComplex:
      return {a.real, b.real};
    default:
      break;
  }

  Element result;
  if (IsCommutative(opcode)) {
    result = Combine(opcode, a, b);
  } else if (opcode == Opcode::kMultiplyAdd) {
    result = IsFloat(type) ? Element{MulAdd(a.real, b.real, operands[2].real)}
                           : Combine(Opcode::kAdd, Combine(Opcode::kMultiply, a, b), operands[2]);
  } else if (opcode == Opcode::kNot) {
    result = {~a.real};
  } else if (opcode == Opcode::kReducePrecision) {
    result = {
        ReducePrecision(a.real, InfoOf(type), attributes.exponent_bits, attributes.mantissa_bits)};
  } else if (IsComplex(type)) {
    result = LowerComplex(opcode, operands);
  } else if (IsFloat(type)) {
    result = {LowerFloat(opcode, a.real, b.real)};
  } else if (type == ElementType::kPred) {
    const Value byte =
        LowerInteger(opcode, Type::kU8, Cast(a.real, Type::kU8), Cast(b.real, Type::kU8));
    if (byte) result = {byte != 0};
  } else {
    result = {LowerInteger(opcode, type, a.real, b.real)};
  }
  if (result.real && !IsExact(opcode, type)) result.real = Narrow(instruction.type(), result.real);
  return result;
}

}  // namespace hlod::kernel
