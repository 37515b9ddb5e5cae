// The trigonometric functions and their inverses.

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <string>
#include <vector>

#include "absl/base/no_destructor.h"
#include "compiler/kernel/math.h"
#include "compiler/kernel/operators.h"
#include "compiler/kernel/polynomial.h"
#include "compiler/kernel/rounding.h"

namespace hlod::kernel {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr long double kPi = std::numbers::pi_v<long double>;

// The digits of 2 / pi in base 2^24.
constexpr double kTwoOverPi[] = {
    0xA2F983, 0x6E4E44, 0x1529FC, 0x2757D1, 0xF534DD, 0xC0DB62, 0x95993C, 0x439041, 0xFE5163,
    0xABDEBB, 0xC561B7, 0x246E3A, 0x424DD2, 0xE00649, 0x2EEA09, 0xD1921C, 0xFE1DEB, 0x1CB129,
    0xA73EE8, 0x8235F5, 0x2EBB44, 0x84E99C, 0x7026B4, 0x5F7E41, 0x3991D6, 0x398353, 0x39F49C,
    0x845F8B, 0xBDF928, 0x3B1FF8, 0x97FFDE, 0x05980F, 0xEF2F11, 0x8B5A0A, 0x6D1F6D, 0x367ECF,
    0x27CB09, 0xB74F46, 0x3F669E, 0x5FEA2D, 0x7527BA, 0xC7EBE5, 0xF17B3D, 0x0739F7, 0x8A5292,
    0xEA6BFB, 0x5FB11F, 0x8D5D08, 0x560330, 0x46FC7B};

// The first 192 bits of pi / 2.
constexpr uint64_t kHalfPiBits[] = {0xC90FDAA22168C234, 0xC4C6628B80DC1CD1, 0x29024E088A67CC74};

// The value of `count` bits of pi / 2, from bit `first` on.
double HalfPiPart(int first, int count) {
  double part = 0;
  for (int bit = first; bit < first + count; ++bit) {
    if ((kHalfPiBits[bit / 64] >> (63 - bit % 64) & 1) != 0) part += std::ldexp(1.0, -bit);
  }
  return part;
}

// x = quadrant * pi / 2 + angle, with |angle| <= pi / 4. The quadrant is an unsigned integer as
// wide as the angle, of which only the low two bits count.
struct Reduced {
  Value angle;
  Value quadrant;
};

// Multiplies by just those digits of 2 / pi that do not give whole turns, each product exactly
// (Payne and Hanek's method). `x` is a finite f64, of 24 significant bits if `is_short`.
Reduced ReduceHugeAngle(Value x, bool is_short) {
  Builder& builder = *x.builder;
  const BufferId digits =
      builder.Table(std::string(reinterpret_cast<const char*>(kTwoOverPi), sizeof(kTwoOverPi)));
  const Value exponent = Cast((AsUnsigned(x) >> 52) & 0x7FF, Type::kU32);
  const Value first = (AtMost(AtLeast(exponent, 1077), 2046) - 1077) / 24;
  const Value scale = Bitcast(Cast(999 - first * 24, Type::kU64) << 52, Type::kF64);
  const Value zero = builder.Splat(Like(x, 0), x.lanes());
  const Variable scaled = builder.NewVariable(x * scale);
  const Variable turns = builder.NewVariable(zero);
  const Variable high = builder.NewVariable(zero);
  const Variable low = builder.NewVariable(zero);
  auto add = [&](Value product) {
    const Value within_turn = MulAdd(RoundEven(product * 0.25), -4, product);
    const Extended sum = ExactSum(builder.Get(high), within_turn);
    const Value whole = RoundEven(sum.high);
    builder.Set(turns, builder.Get(turns) + whole);
    builder.Set(high, sum.high - whole);
    builder.Set(low, builder.Get(low) + sum.low);
  };
  builder.For(builder.Bits(Type::kS64, 0), builder.Bits(Type::kS64, 9), 9, [&](Value step) {
    const Value digit = builder.Gather(Type::kF64, digits, step, AsSigned(first));
    const Value y = builder.Get(scaled);
    const Value upper = is_short ? y : Bitcast(AsUnsigned(y) & (~uint64_t{0} << 27), Type::kF64);
    add(upper * digit);
    if (!is_short) add((y - upper) * digit);
    builder.Set(scaled, y * 0x1p-24);
  });
  const Extended fraction = ExactSum(builder.Get(high), builder.Get(low));
  const Value small = MulAdd(fraction.high, HalfPiPart(53, 53), fraction.low * HalfPiPart(0, 53));
  return {MulAdd(fraction.high, HalfPiPart(0, 53), small),
          AsUnsigned(builder.Get(turns) + 0x1.8p52)};
}

// Takes off a multiple of pi / 2 in parts whose products are exact, or are fused. A large f32
// is reduced as an f64. `is_short` says that `x` is such a one.
Reduced Reduce(Value x, bool is_short = false) {
  Builder& builder = *x.builder;
  const bool is_f32 = x.type() == Type::kF32;
  const int precision = InfoOf(x.type()).mantissa_bits + 1;
  const double shifter = std::ldexp(1.5, precision - 1);
  const Value shifted = MulAdd(x, 2 * std::numbers::inv_pi, shifter);
  const Value n = shifted - shifter;

  const bool fused = builder.traits().has_fma;
  const Type working = fused ? x.type() : Type::kF64;
  const int part_bits = fused ? precision : 33;
  Value angle = Cast(x, working);
  for (int part = 0; part < (fused ? 3 : 4); ++part)
    angle = MulAdd(Cast(n, working), -HalfPiPart(part * part_bits, part_bits), angle);

  const Variable result = builder.NewVariable(Cast(angle, x.type()));
  const Variable quadrant = builder.NewVariable(AsUnsigned(shifted));
  const Value huge = Abs(x) > (is_f32 ? 0x1p15 : fused ? 0x1p40 : 0x1p20);
  builder.If(Any(huge), 0.001, [&] {
    const Reduced exact = is_f32 ? Reduce(Cast(x, Type::kF64), true) : ReduceHugeAngle(x, is_short);
    const Value turns = Cast(exact.quadrant, AsUnsigned(x).type());
    builder.Set(result, Select(huge, Cast(exact.angle, x.type()), builder.Get(result)));
    builder.Set(quadrant, Select(huge, turns, AsUnsigned(shifted)));
  });
  return {builder.Get(result), builder.Get(quadrant)};
}

constexpr long double kMaxSquare = 0.63L;  // A little beyond (pi / 4)^2.

Value SinOfSmall(Value r) {
  static const absl::NoDestructor<Approximation> kSeries(
      [](long double z) { return (std::sin(std::sqrt(z)) / std::sqrt(z) - 1) / z; }, 0, kMaxSquare,
      2, 5);
  const Value z = r * r;
  return MulAdd(r * z, (*kSeries)(z), r);
}

Value CosOfSmall(Value r) {
  static const absl::NoDestructor<Approximation> kSeries(
      [](long double z) { return -2 * std::pow(std::sin(std::sqrt(z) / 2), 2) / z; }, 0, kMaxSquare,
      3, 6);
  const Value z = r * r;
  return MulAdd(z, (*kSeries)(z), 1);
}

Value SinOfReduced(Value angle, Value quadrant) {
  const Value magnitude = Select((quadrant & 1) == 0, SinOfSmall(angle), CosOfSmall(angle));
  const Value sign = (quadrant & 2) << (BitWidth(angle.type()) - 2);
  return Bitcast(AsUnsigned(magnitude) ^ sign, angle.type());
}

// constant - x, with the constant in two parts.
Value SubtractFrom(long double constant, Value x) {
  const double high =
      x.type() == Type::kF32 ? static_cast<float>(constant) : static_cast<double>(constant);
  return (static_cast<double>(constant - high) - x) + high;
}

}  // namespace

Value Sin(Value x) {
  const auto [angle, quadrant] = Reduce(x);
  return Select(x == 0, x, SinOfReduced(angle, quadrant));
}

Value Cos(Value x) {
  const auto [angle, quadrant] = Reduce(x);
  return SinOfReduced(angle, quadrant + 1);
}

Value Tan(Value x) {
  static const absl::NoDestructor<Approximation> kSeries(
      [](long double z) { return (std::tan(std::sqrt(z)) / std::sqrt(z) - 1) / z; }, 0, kMaxSquare,
      6, 14);
  const auto [angle, quadrant] = Reduce(x);
  const Value z = angle * angle;
  const Value tangent = MulAdd(angle * z, (*kSeries)(z), angle);
  return Select(x == 0, x, Select((quadrant & 1) == 0, tangent, -1 / tangent));
}

Value Atan2(Value y, Value x) {
  static const absl::NoDestructor<Approximation> kSeries(
      [](long double t) {
        const long double z = t + 0.5L;
        return (std::atan(std::sqrt(z)) / std::sqrt(z) - 1) / z;
      },
      -0.5L, 0.5L, 8, 20);
  const Value steep = Abs(y) > Abs(x);
  const Value larger = Select(steep, Abs(y), Abs(x));
  const Value smaller = Select(steep, Abs(x), Abs(y));
  const Value ratio = Select(smaller == 0, 0, Select(smaller == kInfinity, 1, smaller / larger));
  const Value z = ratio * ratio;
  Value angle = MulAdd(ratio * z, (*kSeries)(z - 0.5), ratio);
  angle = Select(steep, SubtractFrom(kPi / 2, angle), angle);
  angle = Select(AsSigned(x) < 0, SubtractFrom(kPi, angle), angle);
  return Select(Unordered(x, y), x + y, CopySign(angle, y));
}

Value Asin(Value x) { return Atan2(x, Sqrt((1 - x) * (1 + x))); }
Value Acos(Value x) { return Atan2(Sqrt((1 - x) * (1 + x)), x); }

// Scales by a power of two where the squares would overflow or underflow.
Value Hypot(Value x, Value y) {
  const int limit = x.type() == Type::kF32 ? 50 : 450;
  const int shift = x.type() == Type::kF32 ? 90 : 600;
  const Value larger = AtLeast(Abs(x), Abs(y));
  auto factor = [&](int sign) {
    const Value low =
        Select(larger < std::ldexp(1.0, -limit), std::ldexp(1.0, sign * shift), Like(x, 1));
    return Select(larger > std::ldexp(1.0, limit), std::ldexp(1.0, -sign * shift), low);
  };
  const Value a = x * factor(1);
  const Value b = y * factor(1);
  const Value length = Sqrt(MulAdd(a, a, b * b)) * factor(-1);
  return Select((Abs(x) == kInfinity) | (Abs(y) == kInfinity), kInfinity, length);
}

}  // namespace hlod::kernel
