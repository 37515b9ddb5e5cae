// Lets formulas over kernel values read as formulas. A number takes the type of the value beside
// it. Each function is one operation of the IR, with that operation's preconditions.

#ifndef HLOD_COMPILER_KERNEL_OPERATORS_H_
#define HLOD_COMPILER_KERNEL_OPERATORS_H_

#include <concepts>
#include <cstdint>

#include "compiler/kernel/builder.h"

namespace hlod::kernel {

inline Value Like(Value, Value x) { return x; }
inline Value Like(Value model, std::floating_point auto number) {
  return model.builder->Number(model.type(), number);
}
inline Value Like(Value model, std::integral auto number) {
  if (IsFloat(model.type())) return Like(model, static_cast<double>(number));
  return model.builder->Bits(model.type(), static_cast<uint64_t>(number));
}

template <typename T>
concept Number = std::integral<T> || std::floating_point<T>;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define HLOD_KERNEL_OPERATOR(symbol, op, result, first, second)                        \
  inline Value operator symbol(Value a, Value b) {                                     \
    return a.builder->Apply(Op::op, result, first, second);                            \
  }                                                                                    \
  inline Value operator symbol(Value a, Number auto b) { return a symbol Like(a, b); } \
  inline Value operator symbol(Number auto a, Value b) { return Like(b, a) symbol b; }
// NOLINTEND(bugprone-macro-parentheses)

HLOD_KERNEL_OPERATOR(+, kAdd, a.type(), a, b)
HLOD_KERNEL_OPERATOR(-, kSub, a.type(), a, b)
HLOD_KERNEL_OPERATOR(*, kMul, a.type(), a, b)
HLOD_KERNEL_OPERATOR(/, kDiv, a.type(), a, b)
HLOD_KERNEL_OPERATOR(%, kRem, a.type(), a, b)
HLOD_KERNEL_OPERATOR(&, kAnd, a.type(), a, b)
HLOD_KERNEL_OPERATOR(|, kOr, a.type(), a, b)
HLOD_KERNEL_OPERATOR(^, kXor, a.type(), a, b)
HLOD_KERNEL_OPERATOR(<<, kShl, a.type(), a, b)
HLOD_KERNEL_OPERATOR(>>, kShr, a.type(), a, b)
HLOD_KERNEL_OPERATOR(==, kEq, Type::kPred, a, b)
HLOD_KERNEL_OPERATOR(!=, kNe, Type::kPred, a, b)
HLOD_KERNEL_OPERATOR(<, kLt, Type::kPred, a, b)
HLOD_KERNEL_OPERATOR(<=, kLe, Type::kPred, a, b)
HLOD_KERNEL_OPERATOR(>, kLt, Type::kPred, b, a)
HLOD_KERNEL_OPERATOR(>=, kLe, Type::kPred, b, a)
#undef HLOD_KERNEL_OPERATOR

inline Value Unary(Op op, Value x) { return x.builder->Apply(op, x.type(), x); }
inline Value operator-(Value x) { return Unary(Op::kNeg, x); }
inline Value operator~(Value x) { return x ^ -1; }
inline Value Abs(Value x) { return Unary(Op::kAbs, x); }
inline Value Sqrt(Value x) { return Unary(Op::kSqrt, x); }
inline Value Cast(Value x, Type type) { return x.builder->Apply(Op::kCast, type, x); }
inline Value Bitcast(Value x, Type type) { return x.builder->Apply(Op::kBitcast, type, x); }
inline Value Any(Value x) { return x.builder->Apply(Op::kAny, Type::kPred, x); }
inline Value Unordered(Value a, Value b) {
  return a.builder->Apply(Op::kUnordered, Type::kPred, a, b);
}
inline Value IsNan(Value x) { return Unordered(x, x); }

inline bool HasShortcuts(Value x) {
  return x.type() == Type::kF32 && x.builder->traits().has_f32_shortcuts;
}

// The same bits as an unsigned or a signed integer.
inline Value AsUnsigned(Value x) { return Bitcast(x, IntegerType(BitWidth(x.type()), false)); }
inline Value AsSigned(Value x) { return Bitcast(x, IntegerType(BitWidth(x.type()), true)); }

inline Value MulAdd(Value a, auto b, auto c) {
  const Value factor = Like(a, b);
  return a.builder->Apply(Op::kMulAdd, a.type(), a, factor, Like(a, c));
}

inline Value Select(Value condition, Value a, auto b) {
  return a.builder->Apply(Op::kSelect, a.type(), condition, a, Like(a, b));
}
inline Value Select(Value condition, Number auto a, Value b) {
  return Select(condition, Like(b, a), b);
}

// If either is NaN, these give `x`.
inline Value AtLeast(Value x, auto bound) { return Select(x < bound, bound, x); }
inline Value AtMost(Value x, auto bound) { return Select(x > bound, bound, x); }

}  // namespace hlod::kernel

#endif  // HLOD_COMPILER_KERNEL_OPERATORS_H_
