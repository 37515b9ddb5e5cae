// Lets formulas over HLO arrays read as formulas. A number takes the shape of the array beside it.

#ifndef HLOD_COMPILER_REWRITE_FORMULA_H_
#define HLOD_COMPILER_REWRITE_FORMULA_H_

#include <concepts>
#include <cstdint>

#include "absl/types/span.h"
#include "compiler/hlo/module.h"
#include "compiler/rewrite/builder.h"

namespace hlod {

struct Term {
  Builder* builder = nullptr;
  Instruction* value = nullptr;

  operator Instruction*() const { return value; }  // NOLINT(google-explicit-constructor)
  Instruction* operator->() const { return value; }

  Term With(Instruction* other) const { return {builder, other}; }
  Term With(Term other) const { return other; }
  Term With(std::floating_point auto number) const {
    return With(builder->Full(value->shape, number));
  }
  Term With(std::integral auto number) const {
    return With(builder->FullInt(value->shape, static_cast<int64_t>(number)));
  }

  Term As(ElementType type) const { return With(builder->Convert(value, type)); }
  Term Apply(Opcode opcode) const { return With(builder->Unary(opcode, value)); }
  Term Apply(Opcode opcode, auto other) const {
    return With(builder->Binary(opcode, value, With(other)));
  }
  Term Is(Direction direction, auto other) const {
    return With(builder->Compare(direction, value, With(other)));
  }

  // This where `predicate` holds, and `other` elsewhere.
  Term Where(Instruction* predicate, auto other) const {
    return With(builder->Select(predicate, value, With(other)));
  }

  Term operator+(auto other) const { return Apply(Opcode::kAdd, other); }
  Term operator-(auto other) const { return Apply(Opcode::kSubtract, other); }
  Term operator*(auto other) const { return Apply(Opcode::kMultiply, other); }
  Term operator/(auto other) const { return Apply(Opcode::kDivide, other); }
  Term operator&(auto other) const { return Apply(Opcode::kAnd, other); }
  Term operator|(auto other) const { return Apply(Opcode::kOr, other); }
  Term operator^(auto other) const { return Apply(Opcode::kXor, other); }
  Term operator<<(auto other) const { return Apply(Opcode::kShiftLeft, other); }
  Term operator>>(auto other) const { return Apply(Opcode::kShiftRightLogical, other); }
};

// The highest coefficient comes first.
inline Term Polynomial(Term x, absl::Span<const double> coefficients) {
  Term sum = x.With(coefficients[0]);
  for (const double coefficient : coefficients.subspan(1)) sum = sum * x + coefficient;
  return sum;
}

// The type in which an expansion carries out arithmetic on `type`.
inline ElementType WideTypeOf(ElementType type) {
  return IsFloat(type) && BitWidth(type) < 32 ? ElementType::kF32 : type;
}

// Each element's row-major position.
inline Term Positions(Builder& builder, ElementType type, DimSpan sizes) {
  return {&builder, builder.Reshape(builder.Iota(Shape(type, {Product(sizes)}), 0), sizes)};
}

}  // namespace hlod

#endif  // HLOD_COMPILER_REWRITE_FORMULA_H_
