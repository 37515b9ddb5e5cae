#include "compiler/kernel/fold.h"

#include <optional>

namespace hlod::kernel {
namespace {

std::optional<uint64_t> Evaluate(Op op, Type type, int64_t a, int64_t b) {
  const auto ua = static_cast<uint64_t>(a);
  const auto ub = static_cast<uint64_t>(b);
  const bool is_signed = IsSigned(type);
  switch (op) {
    case Op::kAdd:
      return ua + ub;
    case Op::kSub:
      return ua - ub;
    case Op::kMul:
      return ua * ub;
    case Op::kAnd:
      return ua & ub;
    case Op::kOr:
      return ua | ub;
    case Op::kXor:
      return ua ^ ub;
    case Op::kShl:
      return ua << (ub & 63);
    case Op::kShr:
      return is_signed ? static_cast<uint64_t>(a >> (ub & 63)) : ua >> (ub & 63);
    case Op::kEq:
      return a == b;
    case Op::kNe:
      return a != b;
    case Op::kLt:
      return is_signed ? a < b : ua < ub;
    case Op::kLe:
      return is_signed ? a <= b : ua <= ub;
    default:
      return std::nullopt;
  }
}

// `constant` is the right operand, or either of a commutative operation.
Value FoldWithConstant(Op op, Value x, Value constant, int64_t bits) {
  const Type type = x.type();
  const bool all_ones = bits == Extend(type, ~uint64_t{0});
  switch (op) {
    case Op::kAdd:
    case Op::kSub:
    case Op::kXor:
    case Op::kShl:
    case Op::kShr:
      return bits == 0 ? x : Value{};
    case Op::kMul:
      if (bits == 0) return constant;
      return bits == 1 ? x : Value{};
    case Op::kAnd:
      if (bits == 0) return constant;
      return all_ones ? x : Value{};
    case Op::kOr:
      if (all_ones) return constant;
      return bits == 0 ? x : Value{};
    default:
      return {};
  }
}

}  // namespace

int64_t Extend(Type type, uint64_t bits) {
  const int unused = 64 - (type == Type::kPred ? 1 : BitWidth(type));
  bits <<= unused;
  return IsSigned(type) ? static_cast<int64_t>(bits) >> unused
                        : static_cast<int64_t>(bits >> unused);
}

Value Fold(Op op, Type type, Value a, Value b, Value c) {
  Builder& builder = *a.builder;
  const std::optional<int64_t> left = a.constant();
  if (op == Op::kSelect) {
    if (left) return *left != 0 ? b : c;
    return b.id == c.id ? b : Value{};
  }
  if (op == Op::kCast || op == Op::kBitcast) {
    if (a.type() == type) return a;
    const Node source = a.node();
    if (op == Op::kBitcast && source.op == Op::kBitcast) {
      return builder.Apply(op, type, {&builder, source.operands[0]});
    }
    const bool keeps_bits = op == Op::kBitcast || (!IsFloat(a.type()) && IsInteger(type));
    return left && keeps_bits ? builder.Bits(type, *left) : Value{};
  }
  if (!b || c || IsFloat(a.type())) return {};

  const std::optional<int64_t> right = b.constant();
  if (left && right) {
    const std::optional<uint64_t> bits = Evaluate(op, a.type(), *left, *right);
    return bits ? builder.Bits(type, *bits) : Value{};
  }
  if (right) return FoldWithConstant(op, a, b, *right);
  const bool commutes = op != Op::kSub && op != Op::kShl && op != Op::kShr;
  return left && commutes ? FoldWithConstant(op, b, a, *left) : Value{};
}

}  // namespace hlod::kernel
