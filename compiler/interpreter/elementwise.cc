#include <algorithm>
#include <array>

#include "compiler/base/status_macros.h"
#include "compiler/hlo/strided_copy.h"
#include "compiler/interpreter/operations.h"
#include "compiler/interpreter/scalar_function.h"
#include "compiler/interpreter/scalar_operation.h"

namespace hlod::interpreter {

Literal Elementwise(const Instruction& instruction, Operands operands) {
  Literal result(instruction.shape);
  std::array<ElementBits, 3> inputs;
  for (int64_t i = 0, count = instruction.shape.element_count(); i < count; ++i) {
    for (size_t k = 0; k < operands.size(); ++k) {
      inputs[k] = operands[k].Get(operands[k].shape().rank() == 0 ? 0 : i);
    }
    result.Set(i, ApplyElementwise(instruction, inputs[0], inputs[1], inputs[2]));
  }
  return result;
}

Literal Converted(const Literal& array, ElementType type) {
  const Shape& shape = array.shape();
  if (shape.type() == type) return array;
  Literal result(shape.WithType(type));
  for (int64_t i = 0, count = shape.element_count(); i < count; ++i) {
    result.Set(i, ConvertElement(shape.type(), type, array.Get(i)));
  }
  return result;
}

// The first of the narrow elements that make up a wide one holds its lowest bits.
Literal BitcastConvert(const Instruction& instruction, const Literal& operand) {
  const int from = BitWidth(operand.shape().type());
  const int to = BitWidth(instruction.type());
  const int piece = std::min(from, to);
  if (piece >= 8) return operand.Reshaped(instruction.shape);
  Literal result(instruction.shape);
  for (int64_t bit = 0, count = operand.shape().element_count() * from; bit < count; bit += piece) {
    const uint64_t bits = LowBits(operand.GetBits(bit / from) >> (bit % from), piece);
    result.SetBits(bit / to, result.GetBits(bit / to) | bits << (bit % to));
  }
  return result;
}

Literal Iota(const Instruction& instruction) {
  Literal result(instruction.shape);
  for (Odometer index(instruction.shape.dims()); !index.done(); index.Next()) {
    result.SetInt(index.position(), index[instruction.dimensions[0]]);
  }
  return result;
}

Result Map(const Instruction& instruction, Operands operands, const CancelFlag* cancel) {
  ScalarFunction function(*instruction.called[0], cancel);
  Literal result(instruction.shape);
  for (int64_t i = 0, count = instruction.shape.element_count(); i < count; ++i) {
    for (int64_t k = 0; k < std::ssize(operands); ++k) function.argument(k) = operands[k].Get(i);
    HLOD_RETURN_IF_ERROR(function.Call());
    result.Set(i, function.results()[0]);
  }
  return result;
}

}  // namespace hlod::interpreter
