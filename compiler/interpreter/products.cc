#include "compiler/base/status_macros.h"
#include "compiler/hlo/strided_copy.h"
#include "compiler/interpreter/operations.h"
#include "compiler/interpreter/wide_array.h"
#include "compiler/interpreter/window.h"

namespace hlod::interpreter {
namespace {

// An operand with its dimensions in the given order, widened. One of another kind than the result,
// such as an integer for a float, is first converted to the result's type.
template <typename Wide>
std::vector<Wide> WidenOperand(const Literal& operand, DimSpan order, ElementType result) {
  const Literal ordered = Transposed(operand, order);
  const bool same_kind = InfoOf(operand.shape().type()).kind == InfoOf(result).kind;
  return Widen<Wide>(same_kind ? ordered : Converted(ordered, result));
}

template <typename Wide>
Wide InnerProduct(const Wide* a, const Wide* b, int64_t count) {
  Wide sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += Times(a[i], b[i]);
  return sum;
}

// result[b, m, n] = sum over k of lhs[b, m, k] * rhs[b, n, k]
template <typename Wide>
Result DotIn(const Instruction& instruction, Operands operands, const CancelFlag* cancel) {
  const DotDims& dims = instruction.attributes().dot;
  const Shape& lhs_shape = operands[0].shape();
  const Shape& rhs_shape = operands[1].shape();
  const Dims lhs_free = OtherDims(lhs_shape.rank(), Join(dims.lhs_batch, dims.lhs_contracting));
  const Dims rhs_free = OtherDims(rhs_shape.rank(), Join(dims.rhs_batch, dims.rhs_contracting));
  const std::vector<Wide> lhs = WidenOperand<Wide>(
      operands[0], Join(dims.lhs_batch, lhs_free, dims.lhs_contracting), instruction.type());
  const std::vector<Wide> rhs = WidenOperand<Wide>(
      operands[1], Join(dims.rhs_batch, rhs_free, dims.rhs_contracting), instruction.type());
  const int64_t rows = Product(Pick(lhs_shape.dims(), lhs_free));
  const int64_t columns = Product(Pick(rhs_shape.dims(), rhs_free));
  const int64_t depth = Product(Pick(lhs_shape.dims(), dims.lhs_contracting));

  std::vector<Wide> result(instruction.shape.element_count());
  for (int64_t row = 0; row * columns < std::ssize(result); ++row) {  // Of all batches.
    HLOD_RETURN_IF_ERROR(CheckCancelled(cancel));
    const Wide* matrix = rhs.data() + row / rows * columns * depth;
    for (int64_t column = 0; column < columns; ++column) {
      result[row * columns + column] =
          InnerProduct(lhs.data() + row * depth, matrix + column * depth, depth);
    }
  }
  return Narrow(result, instruction.shape);
}

// Each result is the inner product of one output feature's kernel with the patch of the input under
// the window. The output features split evenly into groups, each with its own part of the input's
// features or of its batch.
template <typename Wide>
Result ConvolutionIn(const Instruction& instruction, Operands operands, const CancelFlag* cancel) {
  const ConvolutionDims& dims = instruction.attributes().convolution;
  const Shape& shape = operands[0].shape();
  const std::vector<Wide> input =
      WidenOperand<Wide>(operands[0], Sequence(shape.rank()), instruction.type());
  const std::vector<Wide> kernel = WidenOperand<Wide>(
      operands[1],
      Join({dims.kernel_output_feature}, dims.kernel_spatial, {dims.kernel_input_feature}),
      instruction.type());
  const SlidingWindow window(instruction.attributes().window, shape, dims.input_spatial);
  const Dims strides = RowMajorStrides(shape.dims());
  const Dims order = Join({dims.output_batch}, dims.output_spatial, {dims.output_feature});
  const Dims sizes = Pick(instruction.shape.dims(), order);
  const int64_t groups = dims.feature_groups * dims.batch_groups;
  const int64_t features = operands[1].shape().dim(dims.kernel_input_feature);
  const int64_t outputs = sizes.back() / groups;
  const int64_t group_stride = dims.batch_groups > 1 ? sizes.front() * strides[dims.input_batch]
                                                     : features * strides[dims.input_feature];

  std::vector<Wide> result;
  std::vector<Wide> patch;
  for (Odometer place(DimSpan(sizes).first(sizes.size() - 1)); !place.done(); place.Next()) {
    HLOD_RETURN_IF_ERROR(CheckCancelled(cancel));
    for (int64_t group = 0; group < groups; ++group) {
      const int64_t base = place[0] * strides[dims.input_batch] + group * group_stride;
      patch.clear();
      for (Odometer offset(window.sizes()); !offset.done(); offset.Next()) {
        const int64_t position = window.Position(DimSpan(*place).subspan(1), *offset);
        for (int64_t feature = 0; feature < features; ++feature) {
          patch.push_back(position == SlidingWindow::kPadding
                              ? Wide{0}
                              : input[base + position + feature * strides[dims.input_feature]]);
        }
      }
      const int64_t depth = std::ssize(patch);
      for (int64_t output = group * outputs; output < (group + 1) * outputs; ++output) {
        result.push_back(InnerProduct(patch.data(), kernel.data() + output * depth, depth));
      }
    }
  }
  return Transposed(Narrow(result, Shape(instruction.type(), sizes)), InversePermutation(order));
}

bool HasNoTerms(const Instruction& instruction, Operands operands) {
  return instruction.shape.element_count() == 0 || operands[1].shape().element_count() == 0;
}

}  // namespace

Result Dot(const Instruction& instruction, Operands operands, const CancelFlag* cancel) {
  if (HasNoTerms(instruction, operands)) return Literal(instruction.shape);
  if (IsComplex(instruction.type())) return DotIn<Complex>(instruction, operands, cancel);
  if (IsFloat(instruction.type())) return DotIn<double>(instruction, operands, cancel);
  return DotIn<uint64_t>(instruction, operands, cancel);
}

Result Convolution(const Instruction& instruction, Operands operands, const CancelFlag* cancel) {
  if (HasNoTerms(instruction, operands)) return Literal(instruction.shape);
  if (IsComplex(instruction.type())) return ConvolutionIn<Complex>(instruction, operands, cancel);
  if (IsFloat(instruction.type())) return ConvolutionIn<double>(instruction, operands, cancel);
  return ConvolutionIn<uint64_t>(instruction, operands, cancel);
}

}  // namespace hlod::interpreter
