#include "compiler/kernel/rounding.h"

#include <cmath>
#include <cstdint>
#include <limits>

#include "compiler/kernel/operators.h"

namespace hlod::kernel {
namespace {

bool HasRounding(Value x) { return x.builder->traits().has_rounding; }

}  // namespace

Value CopySign(Value magnitude, Value sign) {
  const uint64_t mask = uint64_t{1} << (BitWidth(sign.type()) - 1);
  return Bitcast(AsUnsigned(Abs(magnitude)) | (AsUnsigned(sign) & mask), sign.type());
}

Value RoundEven(Value x) {
  if (HasRounding(x)) return Unary(Op::kRoundEven, x);
  // From this number on, the last place is 1.
  const double whole = std::ldexp(1.0, InfoOf(x.type()).mantissa_bits);
  return Select(Abs(x) < whole, CopySign((Abs(x) + whole) - whole, x), x);
}

Value Floor(Value x) {
  if (HasRounding(x)) return Unary(Op::kFloor, x);
  const Value nearest = RoundEven(x);
  return Select(nearest > x, nearest - 1, nearest);
}

Value Ceil(Value x) { return HasRounding(x) ? Unary(Op::kCeil, x) : -Floor(-x); }

Value Trunc(Value x) { return HasRounding(x) ? Unary(Op::kTrunc, x) : CopySign(Floor(Abs(x)), x); }

Value RoundAwayFromZero(Value x) {
  const Value down = Floor(Abs(x));
  return CopySign(Select(Abs(x) - down >= 0.5, down + 1, down), x);
}

// Long division: each trip takes off the largest y * 2^n that fits, which is exact.
Value Fmod(Value x, Value y) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  Builder& builder = *x.builder;
  const uint64_t mantissa = (uint64_t{1} << InfoOf(x.type()).mantissa_bits) - 1;
  auto normal_bits = [](Value v) { return AsUnsigned(Select(v < 1, v * 0x1p60, v)); };
  const Value divisor = Abs(y);
  const Value defined = (divisor > 0) & (Abs(x) < kInfinity);
  const Variable left =
      builder.NewVariable(Select(defined, Abs(x), std::numeric_limits<double>::quiet_NaN()));
  builder.Loop(4, [&] {
    const Value rest = builder.Get(left);
    const Value fits = rest >= divisor;
    builder.BreakUnless(Any(fits));
    Value bits = (normal_bits(rest) & ~mantissa) | (normal_bits(divisor) & mantissa);
    bits = Select(bits > normal_bits(rest), bits - (mantissa + 1), bits);
    const Value multiple = Bitcast(bits, x.type()) * Select(rest < 1, 0x1p-60, Like(x, 1));
    builder.Set(left, Select(fits, rest - multiple, rest));
  });
  return CopySign(builder.Get(left), x);
}

Value ReducePrecision(Value x, const TypeInfo& type, int exponent_bits, int mantissa_bits) {
  Value result = x;
  if (mantissa_bits < type.mantissa_bits) {
    const int dropped = InfoOf(x.type()).mantissa_bits - mantissa_bits;
    const Value bits = AsUnsigned(x);
    const Value rounded = bits + ((uint64_t{1} << (dropped - 1)) - 1) + ((bits >> dropped) & 1);
    result = Bitcast(rounded & ~((uint64_t{1} << dropped) - 1), x.type());
    if (type.bits < 32) {
      // A subnormal of a narrow type is a normal f32, whose last place lies further right.
      const double place = std::ldexp(1.0, 1 - type.exponent_bias - mantissa_bits);
      const Value small = Cast(RoundEven(Cast(x, Type::kF64) / place) * place, x.type());
      result = Select(Abs(x) < std::ldexp(1.0, 1 - type.exponent_bias), small, result);
    }
  }
  if (exponent_bits < type.exponent_bits) {
    const int bias = (1 << (exponent_bits - 1)) - 1;
    Value magnitude = Abs(result);
    magnitude = Select(magnitude < std::ldexp(1.0, 1 - bias), 0, magnitude);
    magnitude = Select(magnitude >= std::ldexp(1.0, bias + 1),
                       std::numeric_limits<double>::infinity(), magnitude);
    result = CopySign(magnitude, x);
  }
  return Select(IsNan(x), x, result);
}

}  // namespace hlod::kernel
