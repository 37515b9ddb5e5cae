// The simplifier's rules for elementwise operations.

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "compiler/passes/simplify/simplify.h"
#include "compiler/rewrite/patterns.h"

namespace hlod {
namespace {

bool IsWideFloat(ElementType type) {
  return type == ElementType::kF32 || type == ElementType::kF64;
}

// convert(convert(n, narrow), f32) => convert(n, f32), if the narrow float holds every such integer
Instruction* SimplifyConvert(const Instruction& convert, Builder& b) {
  Instruction* x = convert.operand(0);
  if (x->type() == convert.type()) return x;
  const bool is_exact = IsWideFloat(convert.type()) && IsExactConversionOfByte(*x);
  return is_exact ? b.Convert(x->operand(0), convert.type()) : nullptr;
}

// f(broadcast(x), broadcast(y), splat) => broadcast(f(x, y, splat))
Instruction* SinkBroadcasts(const Instruction& instruction, Builder& builder) {
  const Instruction* widest = nullptr;
  for (const Instruction* operand : instruction.operands) {
    if (operand->opcode != Opcode::kBroadcast) return nullptr;
    if (widest == nullptr || operand->dimensions.size() > widest->dimensions.size()) {
      widest = operand;
    }
  }
  if (widest == nullptr) return nullptr;
  const Dims& sizes = widest->operand(0)->shape.dims();
  for (const Instruction* operand : instruction.operands) {
    if (operand->dimensions.empty()) continue;
    if (operand->dimensions != widest->dimensions || operand->operand(0)->shape.dims() != sizes) {
      return nullptr;
    }
  }
  Instruction::List narrow;
  for (const Instruction* operand : instruction.operands) {
    Instruction* source = operand->operand(0);
    narrow.push_back(operand->dimensions.empty() ? builder.Broadcast(source, sizes) : source);
  }
  Instruction* result = builder.Clone(instruction, narrow, Shape(instruction.type(), sizes));
  return builder.Broadcast(result, instruction.shape.dims(), widest->dimensions);
}

// clamp(low, x, high) and select(p, x, y) may have scalars among arrays; spell the broadcasts out.
Instruction* BroadcastScalarOperands(const Instruction& instruction, Builder& builder) {
  Instruction::List operands = instruction.operands;
  for (Instruction*& operand : operands) {
    if (operand->shape.rank() == 0) operand = builder.Broadcast(operand, instruction.shape.dims());
  }
  return operands == instruction.operands ? nullptr : builder.Clone(instruction, operands);
}

Instruction* SimplifyCommutative(const Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  const bool exact = !IsFloat(instruction.type()) && !IsComplex(instruction.type());
  // x & x => x, x | x => x
  if ((opcode == Opcode::kAnd || opcode == Opcode::kOr) &&
      instruction.operand(0) == instruction.operand(1)) {
    return instruction.operand(0);
  }
  for (const int side : {1, 0}) {
    Instruction* constant = instruction.operand(side);
    const Literal* splat = AsSplat(constant);
    if (splat == nullptr) continue;
    // x + -0 => x, x * 1 => x, max(x, -inf) => x, x & ~0 => x, x | 0 => x
    if (IdentityOf(opcode, instruction.type()) == *splat) return instruction.operand(1 - side);
    // x * 0 => 0 and x & 0 => 0, on integers
    if (exact && (opcode == Opcode::kMultiply || opcode == Opcode::kAnd) && splat->GetInt(0) == 0) {
      return constant;
    }
    // x | ~0 => ~0
    if (opcode == Opcode::kOr && IdentityOf(Opcode::kAnd, instruction.type()) == *splat) {
      return constant;
    }
  }
  return nullptr;
}

Instruction* SimplifyDivide(const Instruction& divide, Builder& builder) {
  Instruction* x = divide.operand(0);
  const Literal* divisor = AsSplat(divide.operand(1));
  // x / 1 => x
  if (IsSplatOf(divide.operand(1), 1)) return x;
  if (divisor == nullptr || !IsWideFloat(divide.type())) return nullptr;
  // x / 2^n => x * 2^-n, which is exact
  int exponent = 0;
  const double value = divisor->GetDouble(0);
  if (std::abs(std::frexp(value, &exponent)) != 0.5 || std::abs(exponent) > 100) return nullptr;
  return builder.Binary(Opcode::kMultiply, x, builder.Full(x->shape, 1 / value));
}

Instruction* SimplifyPower(const Instruction& power, Builder& b) {
  Instruction* x = power.operand(0);
  const Literal* splat = AsSplat(power.operand(1));
  if (splat == nullptr || power.pinned || !IsFloat(power.type())) return nullptr;
  const double exponent = splat->GetDouble(0);
  // x ^ 1 => x, x ^ 2 => x * x
  if (exponent == 1) return x;
  if (exponent == 2) return b.Binary(Opcode::kMultiply, x, x);
  if (!IsWideFloat(power.type())) return nullptr;
  auto reciprocal = [&](Instruction* y) {
    return b.Binary(Opcode::kDivide, b.Full(y->shape, 1), y);
  };
  // x ^ -1 => 1 / x, x ^ 3 => x * x * x
  if (exponent == -1) return reciprocal(x);
  if (exponent == 3) return b.Binary(Opcode::kMultiply, b.Binary(Opcode::kMultiply, x, x), x);
  if (std::abs(exponent) != 0.5 && std::abs(exponent) != 1.5) return nullptr;

  // x ^ (n / 2) by a square root. A power treats -0 as 0 and -inf as inf, where sqrt does not.
  Instruction* magnitude = b.Unary(Opcode::kAbs, x);
  Instruction* minus_infinity = b.Full(x->shape, -std::numeric_limits<double>::infinity());
  Instruction* base = b.Select(b.Compare(Direction::kEq, x, minus_infinity), magnitude, x);
  Instruction* root = b.Unary(Opcode::kAbs, b.Unary(Opcode::kSqrt, base));
  if (exponent == 0.5) return root;
  if (exponent == -0.5) return reciprocal(root);
  if (exponent == 1.5) return b.Binary(Opcode::kMultiply, magnitude, root);
  return b.Binary(Opcode::kDivide, reciprocal(magnitude), root);
}

// A pad with zeros along one dimension, to which zero may have been added.
struct Padded {
  Instruction* part;
  int64_t dim;
  PadDim padding;
};

std::optional<Padded> AsPadded(const Instruction* x) {
  if (x->opcode == Opcode::kAdd && IsSplatOf(x->operand(1), 0)) x = x->operand(0);
  if (x->opcode != Opcode::kPad || !IsSplatOf(x->operand(1), 0)) return std::nullopt;
  const std::vector<PadDim>& padding = x->attributes().padding;
  const auto padded = std::ranges::find_if(padding, [](const PadDim& p) { return p != PadDim{}; });
  if (std::ranges::count(padding, PadDim{}) != std::ssize(padding) - 1 || padded->interior != 0 ||
      padded->low < 0 || padded->high < 0) {
    return std::nullopt;
  }
  return Padded{x->operand(0), padded - padding.begin(), *padded};
}

// pad(a) + pad(b) => pad(concatenate(a, b)) + 0, if they meet. This is the gradient of slices.
Instruction* JoinPads(const Instruction& sum, Builder& b) {
  constexpr int64_t kMaxParts = 256;
  std::optional<Padded> first = AsPadded(sum.operand(0));
  std::optional<Padded> second = AsPadded(sum.operand(1));
  if (!first || !second || first->dim != second->dim) return nullptr;
  const int64_t dim = first->dim;
  if (first->padding.low > second->padding.low) std::swap(first, second);
  if (first->padding.low + first->part->shape.dim(dim) != second->padding.low) return nullptr;
  std::vector<Instruction*> parts;
  for (Instruction* part : {first->part, second->part}) {
    if (part->opcode == Opcode::kConcatenate && part->dimensions[0] == dim &&
        part->operand_count() < kMaxParts) {
      parts.insert(parts.end(), part->operands.begin(), part->operands.end());
    } else {
      parts.push_back(part);
    }
  }
  std::vector<PadDim> padding(sum.shape.rank());
  padding[dim] = {first->padding.low, second->padding.high};
  Instruction* zero = b.Int(sum.type(), 0);
  return b.Binary(Opcode::kAdd, b.Pad(b.Concatenate(parts, dim), zero, padding), zero);
}

Instruction* SimplifyByOpcode(const Instruction& instruction, Builder& builder) {
  Instruction* x = instruction.operand(0);
  switch (instruction.opcode) {
    case Opcode::kAdd:
      if (Instruction* joined = JoinPads(instruction, builder)) return joined;
      return SimplifyCommutative(instruction);
    case Opcode::kConvert:
      return SimplifyConvert(instruction, builder);
    case Opcode::kNegate:
    case Opcode::kNot:
      // -(-x) => x, ~(~x) => x. A format without a sign has no negation to undo.
      if (InfoOf(x->type()).specials == FloatSpecials::kExponentOnly) return nullptr;
      return x->opcode == instruction.opcode ? x->operand(0) : nullptr;
    case Opcode::kReal:
    case Opcode::kImag:
      // real(complex(a, b)) => a, imag(complex(a, b)) => b
      if (x->opcode != Opcode::kComplex) return nullptr;
      return x->operand(instruction.opcode == Opcode::kReal ? 0 : 1);
    case Opcode::kSubtract:
    case Opcode::kShiftLeft:
    case Opcode::kShiftRightArithmetic:
    case Opcode::kShiftRightLogical:
      // x - 0 => x, x << 0 => x
      return IsSplatOf(instruction.operand(1), 0) ? x : nullptr;
    case Opcode::kDivide:
      return SimplifyDivide(instruction, builder);
    case Opcode::kPower:
      return SimplifyPower(instruction, builder);
    case Opcode::kSelect:
      // select(true, a, b) => a, select(p, a, a) => a
      if (const Literal* splat = AsSplat(x)) return instruction.operand(2 - splat->GetInt(0));
      return instruction.operand(1) == instruction.operand(2) ? instruction.operand(1) : nullptr;
    default:
      return IsCommutative(instruction.opcode) ? SimplifyCommutative(instruction) : nullptr;
  }
}

}  // namespace

Instruction* SimplifyArithmetic(Instruction& instruction, Rewriter& builder) {
  if (Instruction* explicit_form = BroadcastScalarOperands(instruction, builder)) {
    return explicit_form;
  }
  if (Instruction* narrow = SinkBroadcasts(instruction, builder)) return narrow;
  return SimplifyByOpcode(instruction, builder);
}

}  // namespace hlod
