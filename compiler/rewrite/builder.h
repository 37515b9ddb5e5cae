#ifndef HLOD_COMPILER_REWRITE_BUILDER_H_
#define HLOD_COMPILER_REWRITE_BUILDER_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/types/span.h"
#include "compiler/hlo/module.h"

namespace hlod {

// Appends instructions to a computation and works out their shapes. Arguments must be well typed.
// An operation that would change nothing, such as a reshape to the same sizes, returns its operand.
class Builder {
 public:
  using Operands = absl::Span<Instruction* const>;

  explicit Builder(Computation& computation) : computation_(computation) {}
  virtual ~Builder() = default;

  Computation& computation() const { return computation_; }

  // New instructions that have no origin get this one.
  void set_origin(int32_t origin) { origin_ = origin; }

  // While set, new instructions that may round are pinned.
  void set_pins(bool pins) { pins_ = pins; }

  // Returns the instruction that stands for the new one's value, which need not be the new one.
  Instruction* Add(Instruction instruction);
  Instruction* Add(Opcode opcode, Shape shape, Operands operands);

  // `original`'s operation on other operands, with its own shape or another.
  Instruction* Clone(const Instruction& original, Operands operands);
  Instruction* Clone(const Instruction& original, Operands operands, Shape shape);

  // Adds the instructions of `callee`, applied to `arguments`, and returns its root's value.
  Instruction* Inline(const Computation& callee, Operands arguments);

  Instruction* Parameter(int64_t number, Shape shape);
  Instruction* Constant(Literal literal);
  Instruction* Int(ElementType type, int64_t value);
  Instruction* Full(const Shape& shape, double value);
  Instruction* FullInt(const Shape& shape, int64_t value);
  Instruction* Iota(Shape shape, int64_t dimension);

  // Elementwise. A scalar operand of Binary, Compare or Select is broadcast to the others' sizes.
  Instruction* Unary(Opcode opcode, Instruction* x);
  Instruction* Binary(Opcode opcode, Instruction* a, Instruction* b);
  Instruction* Compare(Direction direction, Instruction* a, Instruction* b);
  Instruction* Select(Instruction* predicate, Instruction* on_true, Instruction* on_false);
  Instruction* Convert(Instruction* x, ElementType type);
  Instruction* BitcastConvert(Instruction* x, ElementType type);

  // Dimension i of `x` becomes dimension `positions[i]` of the result.
  Instruction* Broadcast(Instruction* x, DimSpan sizes, DimSpan positions = {});
  Instruction* Reshape(Instruction* x, DimSpan sizes);
  Instruction* Transpose(Instruction* x, DimSpan permutation);
  Instruction* Reverse(Instruction* x, DimSpan dimensions);
  Instruction* Slice(Instruction* x, std::vector<SliceDim> slice);
  Instruction* SliceInDim(Instruction* x, int64_t dimension, SliceDim range);
  Instruction* Concatenate(Operands parts, int64_t dimension);
  Instruction* Pad(Instruction* x, Instruction* value, std::vector<PadDim> padding);
  // Makes two dimensions of one, the second of `piece_size`. `filler` completes the last piece.
  Instruction* CutDimension(Instruction* x, int64_t dimension, int64_t piece_size,
                            Instruction* filler);
  Instruction* DynamicSlice(Instruction* x, Operands starts, DimSpan sizes);
  Instruction* DynamicUpdateSlice(Instruction* x, Instruction* update, Operands starts);

  Instruction* Reduce(Instruction* x, Instruction* init, DimSpan dimensions, Computation* reducer);
  Instruction* Dot(Instruction* lhs, Instruction* rhs, DotDims dims);

  Instruction* Tuple(Operands elements);
  Instruction* GetTupleElement(Instruction* tuple, int64_t index);
  Instruction* While(Instruction* state, Computation* condition, Computation* body);

  // The arrays and tokens within a value, and the inverse.
  std::vector<Instruction*> Leaves(Instruction* value);
  Instruction* FromLeaves(const Shape& shape, Operands leaves);

 protected:
  virtual Instruction* Append(std::unique_ptr<Instruction> instruction);

 private:
  Instruction::List BroadcastScalars(Instruction::List operands);

  Computation& computation_;
  int32_t origin_ = -1;
  bool pins_ = false;
};

// Adds the computation (a, b) -> opcode(a, b) on scalars.
Computation* AddReducer(Module& module, Opcode opcode, ElementType type);

}  // namespace hlod

#endif  // HLOD_COMPILER_REWRITE_BUILDER_H_
