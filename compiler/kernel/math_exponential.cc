// The exponential, the logarithm, and the functions that are built from them.

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>

#include "absl/base/no_destructor.h"
#include "compiler/kernel/math.h"
#include "compiler/kernel/operators.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/kernel/rounding.h"

namespace hlod::kernel {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr long double kLn2 = std::numbers::ln2_v<long double>;

template <typename T>
T ByType(Value x, T f32, T f64) {
  return x.type() == Type::kF32 ? f32 : f64;
}

int MantissaBits(Value x) { return InfoOf(x.type()).mantissa_bits; }
double SmallestNormal(Value x) { return ByType(x, 0x1p-126, 0x1p-1022); }

// ln 2 in two parts. The first is short enough to be multiplied by any exponent exactly.
double Ln2High(Value x) { return ByType(x, 0x1.62e4p-1, 0x1.62e42feep-1); }
double Ln2Low(Value x) {
  return ByType(x, static_cast<double>(kLn2 - 0x1.62e4p-1), 0x1.a39ef35793c76p-33);
}

// The largest x whose exponential is finite.
double MaxExponent(Value x) { return ByType(x, 0x1.62e42ep6, 0x1.62e42fefa39efp9); }

// For a finite `a`, and a divisor from 1 to 2^100. The sign of a zero may be lost. A GPU's own
// division would branch on what cannot occur here.
Value TameQuotient(Value a, Value divisor) {
  if (!HasShortcuts(a)) return a / divisor;
  const Value reciprocal = Unary(Op::kReciprocal, divisor);
  const Value estimate = a * reciprocal;
  return MulAdd(MulAdd(-divisor, estimate, a), reciprocal, estimate);
}

// e^x = 2^n * (1 + tail)
struct ExpParts {
  Value exponent;  // n, in the place of a float's exponent field.
  Value tail;
};

// e^r - 1, for |r| <= ln(2) / 2
Value ExpTail(Value r) {
  static const absl::NoDestructor<Approximation> kQuotient(
      [](long double t) { return (std::expm1(t) - t) / (t * t); }, -0.3466L, 0.3467L, 4, 10);
  return MulAdd((*kQuotient)(r), r * r, r);
}

// Adding this leaves the nearest integer in the low bits.
double ShifterFor(Value x) { return std::ldexp(1.5, MantissaBits(x)); }

ExpParts ReduceExp(Value x, Value correction = {}) {
  const double shifter = ShifterFor(x);
  const Value shifted = MulAdd(x, std::numbers::log2e, shifter);
  const Value n = shifted - shifter;
  Value r = MulAdd(n, -Ln2Low(x), MulAdd(n, -Ln2High(x), x));
  if (correction) r = r + correction;
  return {AsUnsigned(shifted) << MantissaBits(x), ExpTail(r)};
}

Value Scale(Value x, Value exponent) { return Bitcast(AsUnsigned(x) + exponent, x.type()); }

Value ExpWithCorrection(Value x, Value correction) {
  const ExpParts parts = ReduceExp(x, correction);
  const Value finite = Scale(parts.tail + 1, parts.exponent);
  const Value upper = Select(x <= MaxExponent(x), finite, x + kInfinity);
  return Select(x < std::log(SmallestNormal(x)), 0, upper);
}

// x = 2^exponent * (1 + fraction), with 1 + fraction between sqrt(1/2) and sqrt(2)
struct LogParts {
  Value exponent;
  Value fraction;
};

LogParts ReduceLog(Value x) {
  const Value subnormal = x < SmallestNormal(x);
  const Value bits = AsUnsigned(Select(subnormal, x * 0x1p60, x));
  const Value lowest = AsUnsigned(Like(x, std::numbers::sqrt2 / 2));
  const Value moved = bits + (AsUnsigned(Like(x, 1)) - lowest);
  const uint64_t unit = uint64_t{1} << MantissaBits(x);
  // The exponent field, as the low bits of a float whose last place is 1.
  const Value field = Bitcast((moved >> MantissaBits(x)) | AsUnsigned(Like(x, unit)), x.type());
  const double bias = static_cast<double>(unit) + InfoOf(x.type()).exponent_bias;
  return {field - Select(subnormal, bias + 60, Like(x, bias)),
          Bitcast((moved & (unit - 1)) + lowest, x.type()) - 1};
}

// log(1 + f) + small. With s = f / (2 + f), log(1 + f) = 2 atanh(s) = f - s * (f - s^2 * series).
Value LogOfFraction(Value f, Value small) {
  static const absl::NoDestructor<Approximation> kSeries(
      [](long double z) { return (2 * std::atanh(std::sqrt(z)) / std::sqrt(z) - 2) / z; }, 0,
      0.0295L, 2, 6);
  const Value s = TameQuotient(f, f + 2);
  const Value z = s * s;
  return MulAdd(s, MulAdd(z, (*kSeries)(z), -f), small) + f;
}

// A logarithm of any x, from its value for one that is finite and positive.
Value WithSpecialLogs(Value x, Value finite) {
  const Value positive = Select(x < kInfinity, finite, x);
  return Select(x <= 0, Select(x == 0, -kInfinity, Like(x, kNan)), positive);
}

// log(x) + correction
Value LogWithCorrection(Value x, Value correction) {
  const auto [exponent, f] = ReduceLog(x);
  const Value small = correction ? MulAdd(exponent, Ln2Low(x), correction) : exponent * Ln2Low(x);
  return WithSpecialLogs(x, MulAdd(exponent, Ln2High(x), LogOfFraction(f, small)));
}

// log(x) to about 66 bits, for a finite positive f64: 2s + (2/3)s^3 + s^5 * series.
Extended ExtendedLog(Value x) {
  static const absl::NoDestructor<Polynomial> kSeries(
      [](long double z) {
        long double sum = 0;
        for (int n = 41; n >= 5; n -= 2) sum = sum * z + 2.0L / n;
        return sum;
      },
      0, 0.0295L, 7);
  const auto [exponent, f] = ReduceLog(x);
  const Extended divisor = ExactSum(Like(x, 2), f);
  const Value s = f / divisor.high;
  const Extended back = ExactProduct(s, divisor.high);
  const Value s_low = MulAdd(-s, divisor.low, (f - back.high) - back.low) / divisor.high;

  const Extended square = ExactProduct(s, s);
  Extended cube = ExactProduct(square.high, s);
  cube.low = MulAdd(square.low, s, cube.low);
  const Extended term = ExactProduct(cube.high, Like(x, 2.0 / 3));
  Value low = MulAdd(cube.high, 0x1.5555555555555p-55, MulAdd(cube.low, 2.0 / 3, term.low));
  // The derivative of 2 atanh(s) is 2 / (1 - s^2).
  low = MulAdd(s_low * 2, MulAdd(square.high, square.high + 1, 1), low);
  low = MulAdd(exponent, Ln2Low(x), MulAdd(cube.high * square.high, (*kSeries)(square.high), low));

  const Extended first = ExactSum(s * 2, term.high);
  const Extended second = ExactSum(exponent * Ln2High(x), first.high);
  return ExactSum(second.high, low + first.low + second.low);
}

// For x that is not negative.
Value PositivePow(Value x, Value y) {
  if (x.type() == Type::kF32) {
    return Cast(Exp(Log(Cast(x, Type::kF64)) * Cast(y, Type::kF64)), Type::kF32);
  }
  Extended log = ExtendedLog(x);
  log.high = Select(x == 0, -kInfinity, Select(x < kInfinity, log.high, x));
  const Extended product = ExactProduct(log.high, y);
  return ExpWithCorrection(product.high, MulAdd(log.low, y, product.low));
}

// Beyond this, e^-x is lost beside e^x, and e^x is about to overflow.
double HugeExponent(Value x) { return ByType(x, 80.0, 700.0); }

}  // namespace

Value Exp(Value x) { return ExpWithCorrection(x, {}); }

// 2^n * (1 + tail) - 1, with half the scale so that the largest n fits.
Value Expm1(Value x) {
  const ExpParts parts = ReduceExp(AtLeast(x, -40));
  const Value half = Scale(Like(x, 0.5), parts.exponent);
  const Value finite = MulAdd(half, parts.tail, half - 0.5) * 2;
  return Select(Abs(x) < 0x1p-60, x, Select(x <= MaxExponent(x), finite, x + kInfinity));
}

Value Exp2(Value x) {
  const Value shifted = x + ShifterFor(x);
  const Value tail = ExpTail((x - (shifted - ShifterFor(x))) * std::numbers::ln2);
  const Value finite = Scale(tail + 1, AsUnsigned(shifted) << MantissaBits(x));
  const int bias = InfoOf(x.type()).exponent_bias;
  return Select(x < 1 - bias, 0, Select(x < 1 + bias, finite, x + kInfinity));
}

Value Log(Value x) { return LogWithCorrection(x, {}); }

Value Log2(Value x) {
  const auto [exponent, f] = ReduceLog(x);
  return WithSpecialLogs(x, MulAdd(LogOfFraction(f, Like(x, 0)), std::numbers::log2e, exponent));
}

Value Log1p(Value x) {
  const Value sum = x + 1;
  return Select(sum == 1, x, LogWithCorrection(sum, (x - (sum - 1)) / sum));
}

Value Pow(Value x, Value y) {
  const Value magnitude = PositivePow(Abs(x), y);
  const Value is_whole = Trunc(y) == y;
  const Value is_odd = is_whole & (Trunc(y * 0.5) != y * 0.5);
  Value power = Select(is_odd, CopySign(magnitude, x), magnitude);
  power = Select((x < 0) & (x > -kInfinity) & ~is_whole, kNan, power);
  return Select((y == 0) | (x == 1) | ((x == -1) & (Abs(y) == kInfinity)), 1, power);
}

// One step of Newton's method mends the estimate's error.
Value Cbrt(Value x) {
  const Value y = Exp(Log(Abs(x)) * (1.0 / 3));
  const Value root = MulAdd(Abs(x) / (y * y) - y, 1.0 / 3, y);
  return Select((x == 0) | (Abs(x) == kInfinity), x, CopySign(root, x));
}

Value Logistic(Value x) {
  const Value small = Exp(-Abs(x));
  return TameQuotient(Select(x < 0, small, 1), small + 1);
}

// Beyond 1, erf(x) = 1 - e^(-x^2) * g(t), where t = (x - 3) / (x + 3) makes g nearly straight.
Value Erf(Value x) {
  static const absl::NoDestructor<Approximation> kNear(
      [](long double z) { return std::erf(std::sqrt(z)) / std::sqrt(z) - 1; }, 0, 1, 6, 12);
  static const absl::NoDestructor<Approximation> kFar(
      [](long double t) {
        const long double a = 3 * (1 + t) / (1 - t);
        return std::erfc(a) * std::exp(a * a);
      },
      -0.5L, 1.0L / 3, 7, 15);
  const Value a = AtMost(Abs(x), 6);
  const Value square = a * a;
  const Value far = MulAdd(Exp(-square), -(*kFar)(TameQuotient(a - 3, a + 3)), 1);
  return CopySign(Select(a < 1, MulAdd(a, (*kNear)(square), a), far), x);
}

Value Sinh(Value x) {
  const Value huge = Abs(x) > HugeExponent(x);
  const Value t = Expm1(Select(huge, Abs(x) * 0.5, Abs(x)));
  const Value magnitude = Select(huge, t * 0.5 * t, (t + t / (t + 1)) * 0.5);
  return CopySign(magnitude, x);
}

Value Cosh(Value x) {
  const Value huge = Abs(x) > HugeExponent(x);
  const Value e = Exp(Select(huge, Abs(x) * 0.5, Abs(x)));
  return Select(huge, e * 0.5 * e, MulAdd(e, 0.5, 0.5 / e));
}

// t / (t + 2), where t = e^(2|x|) - 1
Value Tanh(Value x) {
  const Value a = AtMost(Abs(x), 20);
  const ExpParts parts = ReduceExp(a + a);
  const Value scale = Scale(Like(x, 1), parts.exponent);
  const Value t = MulAdd(scale, parts.tail, scale - 1);
  return CopySign(TameQuotient(t, t + 2), x);
}

Value Asinh(Value x) {
  const Value a = Abs(x);
  const Value huge = a > 0x1p30;
  const Value log = Log1p(Select(huge, a - 1, a + a * a / (Sqrt(MulAdd(a, a, 1)) + 1)));
  return CopySign(Select(huge, log + std::numbers::ln2, log), x);
}

Value Acosh(Value x) {
  const Value t = x - 1;
  const Value huge = x > 0x1p30;
  const Value log = Log1p(Select(huge, t, t + Sqrt(MulAdd(t, t, t + t))));
  return Select(x < 1, kNan, Select(huge, log + std::numbers::ln2, log));
}

Value Atanh(Value x) {
  const Value a = Abs(x);
  return CopySign(Log1p((a + a) / (1 - a)) * 0.5, x);
}

}  // namespace hlod::kernel
