#include "compiler/kernel/complex.h"

#include <limits>
#include <numbers>

#include "compiler/kernel/arithmetic.h"
#include "compiler/kernel/math.h"
#include "compiler/kernel/operators.h"
#include "compiler/kernel/rounding.h"

namespace hlod::kernel {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Element Real(Value model, double number) { return {Like(model, number), Like(model, 0)}; }
Element Negate(const Element& z) { return {-z.real, -z.imag}; }
Element TimesI(const Element& z) { return {-z.imag, z.real}; }
Element OverI(const Element& z) { return {z.imag, -z.real}; }
Element Add(const Element& a, const Element& b) { return Combine(Opcode::kAdd, a, b); }
Element Multiply(const Element& a, const Element& b) { return Combine(Opcode::kMultiply, a, b); }
Element Shift(const Element& z, double by) { return {z.real + by, z.imag}; }
Value IsInfinite(Value x) { return Abs(x) == kInfinity; }
Value IsFinite(const Element& z) { return (Abs(z.real) < kInfinity) & (Abs(z.imag) < kInfinity); }
Value IsInfinite(const Element& z) { return IsInfinite(z.real) | IsInfinite(z.imag); }
Value IsZero(const Element& z) { return (z.real == 0) & (z.imag == 0); }

// factor * x, which is a zero if x is one, even if the factor is infinite.
Value Scaled(Value factor, Value x) {
  return Select(x == 0, x * CopySign(Like(x, 1), factor), factor * x);
}

// Smith's method, then C's rules for the zeros and infinities that it turns into NaN.
Element Divide(const Element& x, const Element& y) {
  const Value upright = Abs(y.real) >= Abs(y.imag);
  const Element n = SelectElement(upright, x, OverI(x));
  const Element d = SelectElement(upright, y, OverI(y));
  const Value ratio = d.imag / d.real;
  const Value scale = d.real + d.imag * ratio;
  const Element quotient = {(n.real + n.imag * ratio) / scale, (n.imag - n.real * ratio) / scale};

  auto direction = [](const Element& z) -> Element {
    auto part = [](Value v) { return CopySign(Select(IsInfinite(v), 1, Like(v, 0)), v); };
    return {part(z.real), part(z.imag)};
  };
  const Value overflows = IsInfinite(x) & IsFinite(y);
  const Element divisor = SelectElement(overflows, y, direction(y));
  const Element turned =
      Multiply(SelectElement(overflows, direction(x), x), {divisor.real, -divisor.imag});
  const Value size = Select(overflows, kInfinity, Like(x.real, 0));
  Element limit = SelectElement(overflows | (IsInfinite(y) & IsFinite(x)),
                                {size * turned.real, size * turned.imag}, quotient);
  const Value pole = CopySign(Like(y.real, kInfinity), y.real);
  limit = SelectElement(IsZero(y), {pole * x.real, pole * x.imag}, limit);
  return SelectElement(IsNan(quotient.real) & IsNan(quotient.imag), limit, quotient);
}

// Two factors of e^(x / 2) let a small sine bring a result back from overflow.
Element ComplexExp(const Element& z) {
  const Value huge = z.real > 80;
  const Value factor = Exp(Select(huge, z.real * 0.5, z.real));
  const Value again = Select(huge, factor, 1);
  const Value angle =
      Select(z.real == -kInfinity, Select(Abs(z.imag) < kInfinity, z.imag, 0), z.imag);
  return {factor * Cos(angle) * again, Select(angle == 0, angle, factor * Sin(angle) * again)};
}

// cos(y) - 1 = -2 sin(y / 2)^2
Element ComplexExpm1(const Element& z) {
  const Value half = Sin(z.imag * 0.5);
  const Value versine = half * half * 2;
  const Value grown = Expm1(z.real);
  return {grown * Cos(z.imag) - versine, Select(z.imag == 0, z.imag, Exp(z.real) * Sin(z.imag))};
}

// Near the unit circle, log|z| = log1p(|z|^2 - 1) / 2. `excess` is that difference.
Element LogWithExcess(const Element& z, Value excess) {
  const Value near = Abs(excess) < 0.5;
  const Value huge = AtLeast(Abs(z.real), Abs(z.imag)) > 1e30;
  const Value shrink = Select(huge, 0.5, Like(excess, 1));
  const Value far = Log(Hypot(z.real * shrink, z.imag * shrink)) +
                    Select(huge, std::numbers::ln2, Like(excess, 0));
  return {Select(near, Log1p(excess) * 0.5, far), Atan2(z.imag, z.real)};
}

Element ComplexLog(const Element& z) {
  const Value larger = AtLeast(Abs(z.real), Abs(z.imag));
  const Value smaller = AtMost(Abs(z.imag), Abs(z.real));
  return LogWithExcess(z, MulAdd(larger - 1, larger + 1, smaller * smaller));
}

Element ComplexLog1p(const Element& z) {
  return LogWithExcess(Shift(z, 1), MulAdd(z.real, z.real + 2, z.imag * z.imag));
}

Element ComplexSqrt(const Element& z) {
  const Value huge = AtLeast(Abs(z.real), Abs(z.imag)) > 1;
  const Value shrink = Select(huge, 0.125, Like(z.real, 2));
  const Value x = Abs(z.real) * shrink;
  const Value larger = Sqrt(x + Hypot(x, z.imag * shrink)) * Select(huge, 2, Like(x, 0.5));
  const Value smaller = Select(larger == 0, 0, Abs(z.imag) / (larger + larger));
  const Value left = z.real < 0;
  const Element root = {Select(left, smaller, larger),
                        CopySign(Select(left, larger, smaller), z.imag)};
  return SelectElement(IsInfinite(z.imag), {Abs(z.imag), z.imag}, root);
}

Element ComplexPow(const Element& x, const Element& y) {
  const Element power = ComplexExp(Multiply(y, ComplexLog(x)));
  const Element defined = SelectElement(IsZero(x) & (y.real > 0), Real(x.real, 0), power);
  return SelectElement(IsZero(y) | ((x.real == 1) & (x.imag == 0)), Real(x.real, 1), defined);
}

Element ComplexSinh(const Element& z) {
  return {Sinh(z.real) * Cos(z.imag), Scaled(Cosh(z.real), Sin(z.imag))};
}

Element ComplexCosh(const Element& z) {
  return {Cosh(z.real) * Cos(z.imag), Scaled(Sinh(z.real), Sin(z.imag))};
}

// Kahan's form, in which nothing cancels.
Element ComplexTanh(const Element& z) {
  const Value t = Tan(z.imag);
  const Value s = Sinh(z.real);
  const Value secant_squared = MulAdd(t, t, 1);
  const Value divisor = MulAdd(secant_squared, s * s, 1);
  const Value real = secant_squared * Sqrt(MulAdd(s, s, 1)) * s / divisor;
  // Only at an infinity is the limit the same for every angle, even an unknown one.
  const Value is_limit = IsInfinite(z.real) & IsNan(t);
  return {Select(((Abs(z.real) > 20) & (Abs(z.imag) < kInfinity)) | is_limit,
                 CopySign(Like(s, 1), z.real), real),
          Select(is_limit, CopySign(Like(t, 0), z.imag), t / divisor)};
}

// From here on, 1 is lost beside z^2 in every type. The inverse functions then have simple limits,
// which do not overflow.
Value IsFarOut(const Element& z) { return (Abs(z.real) > 1e9) | (Abs(z.imag) > 1e9); }

// log |2 z|, with the sign of the imaginary part.
Value FarLogarithm(const Element& z) {
  return CopySign(ComplexLog(z).real + std::numbers::ln2, z.imag);
}

// Kahan's forms again, from the roots of 1 - z and 1 + z.
Element ComplexAsin(const Element& z) {
  const Element a = ComplexSqrt(Shift(Negate(z), 1));
  const Element b = ComplexSqrt(Shift(z, 1));
  const Value is_far = IsFarOut(z);
  return {Atan2(z.real, Select(is_far, Abs(z.imag), a.real * b.real - a.imag * b.imag)),
          Select(is_far, FarLogarithm(z), Asinh(a.real * b.imag - a.imag * b.real))};
}

Element ComplexAcos(const Element& z) {
  const Element a = ComplexSqrt(Shift(Negate(z), 1));
  const Element b = ComplexSqrt(Shift(z, 1));
  return SelectElement(IsFarOut(z), {Atan2(Abs(z.imag), z.real), -FarLogarithm(z)},
                       {Atan2(a.real, b.real) * 2, Asinh(b.real * a.imag - b.imag * a.real)});
}

Element ComplexAcosh(const Element& z) {
  const Element angle = ComplexAcos(z);
  return {Abs(angle.imag), CopySign(angle.real, z.imag)};
}

// log((1 + z) / (1 - z)) / 2, in a form that does not cancel. Far out it is 1 / z and a right
// angle.
Element ComplexAtanh(const Element& z) {
  const Value x = Abs(z.real);
  const Value y = z.imag;
  const Value gap = Like(x, 1) - x;
  const Value is_at_pole = (gap == 0) & (Abs(y) < 1e-9);  // There y^2 may underflow.
  const Element near = {Select(is_at_pole, (Log(Abs(y)) - std::numbers::ln2) * -0.5,
                               Log1p(x * 4 / (gap * gap + y * y)) * 0.25),
                        Atan2(y * 2, gap * (x + 1) - y * y) * 0.5};
  const Value size = Hypot(x, y);
  const auto over_square = [&](Value part) {
    return Select(IsInfinite(size), 0, part / size / size);
  };
  const Value right_angle = Select(IsNan(y), y, CopySign(Like(y, std::numbers::pi / 2), y));
  const Element both =
      SelectElement(IsFarOut(z), {over_square(x), right_angle - over_square(y)}, near);
  return {CopySign(both.real, z.real), both.imag};
}

// -i log((x + iy) / sqrt(x^2 + y^2))
Element ComplexAtan2(const Element& y, const Element& x) {
  return OverI(
      ComplexLog(Divide(Add(x, TimesI(y)), ComplexSqrt(Add(Multiply(x, x), Multiply(y, y))))));
}

}  // namespace

Element LowerComplex(Opcode opcode, absl::Span<const Element> operands) {
  const Element& z = operands[0];
  const Element one = Real(z.real, 1);
  switch (opcode) {
    case Opcode::kReal:
      return {z.real};
    case Opcode::kImag:
      return {z.imag};
    case Opcode::kAbs:
      return {Hypot(z.real, z.imag)};
    case Opcode::kNegate:
      return Negate(z);
    case Opcode::kSign: {
      const Value length = Hypot(z.real, z.imag);
      return SelectElement(length == 0, z, {z.real / length, z.imag / length});
    }
    case Opcode::kSubtract:
      return {z.real - operands[1].real, z.imag - operands[1].imag};
    case Opcode::kDivide:
      return Divide(z, operands[1]);
    case Opcode::kPower:
      return ComplexPow(z, operands[1]);
    case Opcode::kAtan2:
      return ComplexAtan2(z, operands[1]);
    case Opcode::kExp2:
      return ComplexExp({z.real * std::numbers::ln2, z.imag * std::numbers::ln2});
    case Opcode::kExponential:
      return ComplexExp(z);
    case Opcode::kExponentialMinusOne:
      return ComplexExpm1(z);
    case Opcode::kLog:
      return ComplexLog(z);
    case Opcode::kLog2: {
      const Element log = ComplexLog(z);
      return {log.real * std::numbers::log2e, log.imag * std::numbers::log2e};
    }
    case Opcode::kLogPlusOne:
      return ComplexLog1p(z);
    case Opcode::kLogistic:
      return Divide(one, Shift(ComplexExp(Negate(z)), 1));
    case Opcode::kSqrt:
      return ComplexSqrt(z);
    case Opcode::kRsqrt:
      return Divide(one, ComplexSqrt(z));
    case Opcode::kCbrt:
      return ComplexPow(z, Real(z.real, 1.0 / 3));
    case Opcode::kSinh:
      return ComplexSinh(z);
    case Opcode::kCosh:
      return ComplexCosh(z);
    case Opcode::kTanh:
      return ComplexTanh(z);
    case Opcode::kSine:
      return OverI(ComplexSinh(TimesI(z)));
    case Opcode::kCosine:
      return ComplexCosh(TimesI(z));
    case Opcode::kTan:
      return OverI(ComplexTanh(TimesI(z)));
    case Opcode::kAsin:
      return ComplexAsin(z);
    case Opcode::kAcos:
      return ComplexAcos(z);
    case Opcode::kAsinh:
      return OverI(ComplexAsin(TimesI(z)));
    case Opcode::kAcosh:
      return ComplexAcosh(z);
    case Opcode::kAtanh:
      return ComplexAtanh(z);
    default:
      return {};
  }
}

}  // namespace hlod::kernel
