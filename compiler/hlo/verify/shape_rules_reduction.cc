#include <vector>

#include "compiler/hlo/verify/shape_rules.h"

namespace hlod::shape_rules {
namespace {

// Checks for n arrays followed by their n initial values, and returns the arrays.
absl::StatusOr<Operands> ReducedArrays(const Instruction& instruction, const Signature& reducer) {
  const int64_t count = instruction.operand_count() / 2;
  HLOD_REQUIRE(instruction.operand_count() % 2 == 0, "takes n arrays and n initial values");
  const Operands arrays = Operands(instruction.operands).first(count);
  HLOD_RETURN_IF_ERROR(CheckSameSizes(arrays));
  for (int64_t i = 0; i < count; ++i) {
    const Shape& initial = instruction.operand(count + i)->shape;
    HLOD_REQUIRE(initial == Shape::Scalar(arrays[i]->type()), initial,
                 " is not an initial value for ", arrays[i]->shape);
  }
  HLOD_RETURN_IF_ERROR(CheckReducer(reducer, arrays));
  return arrays;
}

}  // namespace

Inferred Map(const Instruction& instruction, const Signature& function) {
  HLOD_RETURN_IF_ERROR(CheckSameSizes(instruction.operands));
  const Shape& first = instruction.operand(0)->shape;
  HLOD_REQUIRE(instruction.dimensions.empty() || instruction.dimensions == Sequence(first.rank()),
               "must map over all dimensions in order, not ", instruction.dimensions);
  HLOD_REQUIRE(function.result.is_array(), "the function must return a scalar, not ",
               function.result);
  std::vector<Shape> parameters;
  for (const Instruction* operand : instruction.operands) {
    parameters.push_back(Shape::Scalar(operand->type()));
  }
  const ElementType type = function.result.type();
  HLOD_RETURN_IF_ERROR(CheckSignature("the function", function, parameters, Shape::Scalar(type)));
  return first.WithType(type);
}

Inferred Reduce(const Instruction& instruction, const Signature& reducer) {
  HLOD_ASSIGN_OR_RETURN(const Operands arrays, ReducedArrays(instruction, reducer));
  const Shape& first = arrays[0]->shape;
  HLOD_REQUIRE(AreDistinctDims(instruction.dimensions, first.rank()), instruction.dimensions,
               " are not distinct dimensions of ", first);
  return ArraysLike(arrays, Pick(first.dims(), OtherDims(first.rank(), instruction.dimensions)));
}

Inferred ReduceWindow(const Instruction& instruction, const Signature& reducer) {
  HLOD_ASSIGN_OR_RETURN(const Operands arrays, ReducedArrays(instruction, reducer));
  const Shape& first = arrays[0]->shape;
  HLOD_ASSIGN_OR_RETURN(const Dims places, WindowPlaces(first, Sequence(first.rank()),
                                                        instruction.attributes().window));
  return ArraysLike(arrays, places);
}

Inferred SelectAndScatter(const Instruction& instruction, const Signature& select,
                          const Signature& scatter) {
  const Shape& operand = instruction.operand(0)->shape;
  const Shape& source = instruction.operand(1)->shape;
  const Shape scalar = Shape::Scalar(operand.type());
  HLOD_ASSIGN_OR_RETURN(const Dims places, WindowPlaces(operand, Sequence(operand.rank()),
                                                        instruction.attributes().window));
  HLOD_REQUIRE(source == Shape(operand.type(), places), "the source is ", source, ", but must be ",
               Shape(operand.type(), places));
  HLOD_REQUIRE(instruction.operand(2)->shape == scalar, instruction.operand(2)->shape,
               " is not an initial value for ", operand);
  HLOD_RETURN_IF_ERROR(
      CheckSignature("select", select, {scalar, scalar}, Shape::Scalar(ElementType::kPred)));
  HLOD_RETURN_IF_ERROR(CheckSignature("scatter", scatter, {scalar, scalar}, scalar));
  return operand;
}

Inferred Sort(const Instruction& instruction, const Signature& comparator) {
  HLOD_RETURN_IF_ERROR(CheckSameSizes(instruction.operands));
  const Shape& first = instruction.operand(0)->shape;
  HLOD_RETURN_IF_ERROR(CheckOneDimension(instruction, first));
  std::vector<Shape> parameters;
  for (const Instruction* operand : instruction.operands) {
    parameters.insert(parameters.end(), 2, Shape::Scalar(operand->type()));
  }
  HLOD_RETURN_IF_ERROR(
      CheckSignature("the comparator", comparator, parameters, Shape::Scalar(ElementType::kPred)));
  return ArraysLike(instruction.operands, first.dims());
}

Inferred Topk(const Instruction& instruction) {
  const Shape& operand = instruction.operand(0)->shape;
  const int64_t k = instruction.attributes().k;
  Dims sizes = operand.dims();
  HLOD_REQUIRE(!IsComplex(operand.type()), "is not defined on ", operand.type());
  HLOD_REQUIRE(!sizes.empty() && k >= 0 && k <= sizes.back(), "cannot take ", k,
               " elements from the last dimension of ", operand);
  HLOD_REQUIRE(sizes.back() <= INT32_MAX, "the indices do not fit in s32");
  sizes.back() = k;
  return Shape::Tuple({Shape(operand.type(), sizes), Shape(ElementType::kS32, sizes)});
}

Inferred BatchNorm(const Instruction& instruction) {
  const Shape& operand = instruction.operand(0)->shape;
  const int64_t feature = instruction.attributes().feature_index;
  HLOD_REQUIRE(IsFloat(operand.type()), "is not defined on ", operand.type());
  HLOD_REQUIRE(feature >= 0 && feature < operand.rank(), "feature_index ", feature,
               " is not a dimension of ", operand);
  const Shape features(operand.type(), {operand.dim(feature)});
  for (int64_t i = 1; i < instruction.operand_count(); ++i) {
    const bool is_gradient = instruction.opcode == Opcode::kBatchNormGrad && i == 4;
    const Shape& expected = is_gradient ? operand : features;
    HLOD_REQUIRE(instruction.operand(i)->shape == expected, "operand ", i, " is ",
                 instruction.operand(i)->shape, ", but must be ", expected);
  }
  if (instruction.opcode == Opcode::kBatchNormInference) return operand;
  return Shape::Tuple({operand, features, features});
}

}  // namespace hlod::shape_rules
