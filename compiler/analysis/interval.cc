#include "compiler/analysis/interval.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

#include "compiler/hlo/float_format.h"
#include "compiler/interpreter/scalar_operation.h"

namespace hlod {
namespace {

using enum Opcode;
using Number = Interval::Number;

constexpr Number kInfinity = std::numeric_limits<Number>::infinity();

bool IsExact(ElementType type) { return type == ElementType::kPred || IsInteger(type); }
bool IsFinite(const Interval& x) { return x.lower > -kInfinity && x.upper < kInfinity; }

// An operation that is monotonic in each operand has its extremes at the corners.
template <typename Function>
Interval OfCorners(ElementType type, const Interval& a, const Interval& b, Function f) {
  if (!IsFinite(a) || !IsFinite(b)) return Interval::Any(type);
  const auto [lower, upper] = std::minmax(
      {f(a.lower, b.lower), f(a.lower, b.upper), f(a.upper, b.lower), f(a.upper, b.upper)});
  return Interval::Between(type, lower, upper, a.may_be_nan || b.may_be_nan);
}

// Floats are combined in double, as the interpreter does it.
template <typename Function>
Interval Arithmetic(ElementType type, const Interval& a, const Interval& b, Function f) {
  if (IsExact(type)) return OfCorners(type, a, b, f);
  return OfCorners(type, a, b, [f](Number x, Number y) {
    return Number{f(static_cast<double>(x), static_cast<double>(y))};
  });
}

Interval Maximum(ElementType type, const Interval& a, const Interval& b) {
  return Interval::Between(type, std::max(a.lower, b.lower), std::max(a.upper, b.upper),
                           a.may_be_nan || b.may_be_nan);
}

Interval Minimum(ElementType type, const Interval& a, const Interval& b) {
  return Interval::Between(type, std::min(a.lower, b.lower), std::min(a.upper, b.upper),
                           a.may_be_nan || b.may_be_nan);
}

Interval Truth(bool always, bool never) {
  return Interval::Between(ElementType::kPred, always ? 1 : 0, never ? 0 : 1);
}

Interval Compare(const Attributes& attributes, const Interval& a, const Interval& b) {
  if (attributes.total_order || a.may_be_nan || b.may_be_nan) return Truth(false, false);
  const bool apart = a.upper < b.lower || b.upper < a.lower;
  const bool equal = a.lower == b.upper && a.upper == b.lower;
  switch (attributes.direction) {
    case Direction::kEq:
      return Truth(equal, apart);
    case Direction::kNe:
      return Truth(apart, equal);
    case Direction::kLt:
      return Truth(a.upper < b.lower, a.lower >= b.upper);
    case Direction::kLe:
      return Truth(a.upper <= b.lower, a.lower > b.upper);
    case Direction::kGt:
      return Truth(a.lower > b.upper, a.upper <= b.lower);
    case Direction::kGe:
      return Truth(a.lower >= b.upper, a.upper < b.lower);
  }
  __builtin_unreachable();
}

Interval Convert(ElementType from, ElementType to, const Interval& x) {
  if (to == ElementType::kPred) {
    return Truth(x.lower > 0 || x.upper < 0, x.lower == 0 && x.upper == 0 && !x.may_be_nan);
  }
  if (IsExact(from) && IsExact(to)) return Interval::Between(to, x.lower, x.upper);
  // Rounding and saturation are monotonic, unless they give a NaN.
  auto converted = [&](Number bound) {
    return Interval::Exactly(to, ConvertElement(from, to, BoundAsElement(from, bound)));
  };
  Interval result = Hull(converted(x.lower), converted(x.upper));
  if (x.may_be_nan) {
    if (!IsExact(to) && InfoOf(to).specials == FloatSpecials::kFinite) return Interval::Any(to);
    if (IsExact(to)) result = Hull(result, Interval::Exactly(to, {}));
  }
  return Interval::Between(to, result.lower, result.upper,
                           result.may_be_nan || (x.may_be_nan && !IsExact(to)));
}

// The least 2^n - 1 that is no less than `x`, which is not negative.
Number FillLowBits(Number x) {
  return LowBits(~uint64_t{0}, std::bit_width(static_cast<uint64_t>(x)));
}

Interval ApplyToIntegers(Opcode opcode, ElementType type, const Interval& a, const Interval& b) {
  const bool shift_fits = b.lower >= 0 && b.upper < BitWidth(type);
  auto shifted_right = [](Number x, Number n) {
    return std::floor(std::ldexp(x, -static_cast<int>(n)));
  };
  switch (opcode) {
    case kNot: {
      const Number all_ones = IsSigned(type) ? -1 : Interval::Any(type).upper;
      return Interval::Between(type, all_ones - a.upper, all_ones - a.lower);
    }
    case kAnd:
      if (a.lower < 0 && b.lower < 0) break;
      return Interval::Between(
          type, 0, std::min(a.lower < 0 ? b.upper : a.upper, b.lower < 0 ? a.upper : b.upper));
    case kOr:
    case kXor:
      if (a.lower < 0 || b.lower < 0) break;
      return Interval::Between(type, opcode == kOr ? std::max(a.lower, b.lower) : 0,
                               FillLowBits(std::max(a.upper, b.upper)));
    case kDivide:
      if (b.lower <= 0 && b.upper >= 0) break;
      return OfCorners(type, a, b, [](Number x, Number y) {
        const __int128 quotient = static_cast<__int128>(x) / static_cast<__int128>(y);
        return static_cast<Number>(quotient);
      });
    case kRemainder:
      if (b.lower <= 0) break;
      if (a.lower >= 0 && a.upper < b.lower) return a;
      return Interval::Between(type, std::clamp<Number>(a.lower, 1 - b.upper, 0),
                               std::clamp<Number>(a.upper, 0, b.upper - 1));
    case kShiftLeft:
      if (!shift_fits) break;
      return OfCorners(type, a, b,
                       [](Number x, Number n) { return std::ldexp(x, static_cast<int>(n)); });
    case kShiftRightLogical:
      if (!shift_fits || a.lower < 0) break;
      return OfCorners(type, a, b, shifted_right);
    case kShiftRightArithmetic:
      if (!shift_fits || !IsSigned(type)) break;
      return OfCorners(type, a, b, shifted_right);
    case kCountLeadingZeros:
    case kPopcnt:
      return Interval::Between(type, 0, BitWidth(type));
    case kSign:
      return Interval::Between(type, std::clamp<Number>(a.lower, -1, 1),
                               std::clamp<Number>(a.upper, -1, 1));
    default:
      break;
  }
  return Interval::Any(type);
}

Interval ApplyToFloats(Opcode opcode, ElementType type, const Interval& a, const Interval& b) {
  switch (opcode) {
    case kDivide:
      if (b.lower <= 0 && b.upper >= 0) break;
      return Arithmetic(type, a, b, std::divides());
    case kCeil:
    case kFloor:
    case kRoundNearestAfz:
    case kRoundNearestEven:
      return Interval::Between(type, std::floor(a.lower), std::ceil(a.upper), a.may_be_nan);
    case kCosine:
    case kSine:
      return Interval::Between(type, -1, 1, a.may_be_nan || !IsFinite(a));
    case kErf:
    case kSign:
    case kTanh:
      return Interval::Between(type, -1, 1, a.may_be_nan);
    case kLogistic:
      return Interval::Between(type, 0, 1, a.may_be_nan);
    case kExponential:
    case kSqrt:
      return Interval::Between(type, 0, kInfinity, a.may_be_nan || a.lower < 0);
    default:
      break;
  }
  return Interval::Any(type);
}

}  // namespace

Interval Interval::Any(ElementType type) {
  const TypeInfo& info = InfoOf(type);
  if (info.kind == TypeKind::kSigned) {
    const Number highest = LowBits(~uint64_t{0}, info.bits - 1);
    return {-highest - 1, highest};
  }
  if (info.kind == TypeKind::kPred) return {0, 1};
  if (info.kind == TypeKind::kUnsigned) return {0, Number{1} * LowBits(~uint64_t{0}, info.bits)};
  if (info.specials == FloatSpecials::kIeee) return {-kInfinity, kInfinity, true};
  return {Literal::Lowest(type).GetDouble(0), Literal::Highest(type).GetDouble(0), true};
}

Interval Interval::Exactly(ElementType type, ElementBits value) {
  Interval result;
  if (IsExact(type)) {
    result.lower = IsSigned(type) ? static_cast<Number>(ElementToInt(type, value))
                                  : static_cast<Number>(value.low);
  } else {
    result.lower = ElementToDouble(type, value);
  }
  result.upper = result.lower;
  if (IsComplex(type) || std::isnan(result.lower)) result = Any(type);
  result.value = value;
  return result;
}

Interval Interval::Between(ElementType type, Number lower, Number upper, bool may_be_nan) {
  const Interval any = Any(type);
  if (!IsExact(type)) {
    // Beyond the range of a type without infinities there may be a NaN.
    if (lower < any.lower || upper > any.upper) return any;
    return {RoundToType(type, static_cast<double>(lower)),
            RoundToType(type, static_cast<double>(upper)), may_be_nan};
  }
  if (lower < any.lower || upper > any.upper) return any;
  return lower == upper ? Exactly(type, BoundAsElement(type, lower)) : Interval{lower, upper};
}

Interval Hull(const Interval& a, const Interval& b) {
  return {std::min(a.lower, b.lower), std::max(a.upper, b.upper), a.may_be_nan || b.may_be_nan,
          a.value == b.value ? a.value : std::nullopt};
}

Interval ApplyToIntervals(const Instruction& instruction, absl::Span<const Interval> operands) {
  const ElementType type = instruction.type();
  const Interval& a = operands.front();
  const Interval& b = operands[operands.size() > 1 ? 1 : 0];
  const Interval& c = operands.back();
  if (a.value && b.value && c.value) {
    return Interval::Exactly(
        type, interpreter::ApplyElementwise(instruction, *a.value, *b.value, *c.value));
  }
  if (instruction.opcode == kCopy) return a;
  if (instruction.opcode == kSelect) return a.value ? operands[2 - a.value->low] : Hull(b, c);
  const ElementType from = instruction.operand(0)->type();
  if (IsComplex(type) || IsComplex(from)) return Interval::Any(type);
  switch (instruction.opcode) {
    case kConvert:
      return Convert(from, type, a);
    case kCompare:
      return Compare(instruction.attributes(), a, b);
    case kIsFinite:
      return Truth(IsFinite(a) && !a.may_be_nan, false);
    case kMaximum:
      return Maximum(type, a, b);
    case kMinimum:
      return Minimum(type, a, b);
    case kClamp:
      return Minimum(type, Maximum(type, a, b), c);
    case kNegate:
      return Interval::Between(type, -a.upper, -a.lower, a.may_be_nan);
    case kAbs:
      return Interval::Between(type, std::max({Number{0}, a.lower, -a.upper}),
                               std::max(-a.lower, a.upper), a.may_be_nan);
    case kAdd:
      return Arithmetic(type, a, b, std::plus());
    case kSubtract:
      return Arithmetic(type, a, b, std::minus());
    case kMultiply:
      return Arithmetic(type, a, b, std::multiplies());
    default:
      return IsExact(type) ? ApplyToIntegers(instruction.opcode, type, a, b)
                           : ApplyToFloats(instruction.opcode, type, a, b);
  }
}

ElementBits BoundAsElement(ElementType type, Number bound) {
  if (IsExact(type))
    return ElementFromInt(type, static_cast<int64_t>(static_cast<__int128>(bound)));
  const auto real = static_cast<double>(bound);
  return IsComplex(type) ? ElementFromComplex(type, {real, real}) : ElementFromDouble(type, real);
}

}  // namespace hlod
