#include "backends/cpu/codegen/library_calls.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "compiler/analysis/matrix_product.h"
#include "compiler/kernel/lowering.h"
#include "compiler/kernel/operators.h"

namespace hlod::cpu {

wire::MatrixProduct DescribeProduct(const Instruction& dot_or_convolution) {
  const MatrixProduct product = *AsMatrixProduct(dot_or_convolution);
  wire::MatrixProduct step;
  step.set_type(static_cast<uint32_t>(dot_or_convolution.type()));
  for (const MatrixProduct::BatchAxis& axis : product.batch) {
    wire::MatrixProduct::BatchAxis& added = *step.add_batch();
    added.set_size(axis.size);
    added.set_lhs_stride(axis.lhs_stride);
    added.set_rhs_stride(axis.rhs_stride);
    added.set_result_stride(axis.result_stride);
  }
  auto set = [](wire::MatrixProduct::Axis* added, const MatrixProduct::Axis& axis) {
    added->set_size(axis.size);
    added->set_stride(axis.stride);
  };
  for (const MatrixProduct::Axis& axis : product.lhs_rows) set(step.add_lhs_rows(), axis);
  for (const MatrixProduct::Axis& axis : product.lhs_depth) set(step.add_lhs_depth(), axis);
  step.set_pinned(dot_or_convolution.pinned);
  const ElementType lhs = dot_or_convolution.operand(0)->type();
  const ElementType rhs = dot_or_convolution.operand(1)->type();
  if (lhs != dot_or_convolution.type() || rhs != dot_or_convolution.type()) {
    step.mutable_narrow()->set_lhs_type(static_cast<uint32_t>(lhs));
    step.mutable_narrow()->set_rhs_type(static_cast<uint32_t>(rhs));
  }
  if (AllowsWinograd(dot_or_convolution)) {
    step.mutable_winograd()->set_height(dot_or_convolution.shape.dim(1));
    step.mutable_winograd()->set_width(dot_or_convolution.shape.dim(2));
  }
  step.set_columns(product.columns);
  step.set_rhs_depth_stride(product.rhs_depth_stride);
  step.set_rhs_column_stride(product.rhs_column_stride);
  step.set_result_row_stride(product.result_row_stride);
  return step;
}

wire::Transpose DescribeTranspose(const Transposition& transposition, ElementType type) {
  wire::Transpose step;
  step.mutable_sizes()->Assign(transposition.sizes.begin(), transposition.sizes.end());
  step.mutable_operand_strides()->Assign(transposition.operand_strides.begin(),
                                         transposition.operand_strides.end());
  step.set_width(static_cast<int32_t>(ByteWidth(type)));
  return step;
}

absl::StatusOr<kernel::Kernel> BuildComparator(const Instruction& sort,
                                               const kernel::Traits& traits) {
  kernel::Builder builder(traits);
  kernel::IndexAlgebra algebra(builder);
  kernel::Elements arguments;
  int32_t position = 0;
  for (const Instruction* array : sort.operands) {
    const kernel::Array stored = {builder.Argument(position++, array->shape.byte_size())};
    for (const kernel::Value element : {builder.Begin(), builder.End()}) {
      const kernel::Index at = algebra.Atom(element, {0, array->shape.element_count() - 1});
      arguments.push_back(LoadElement(algebra, stored, array->type(), at));
    }
  }
  const kernel::Array answer = {builder.Argument(position, 1)};
  builder.set_cancel_flag(builder.Argument(position + 1, 1));
  absl::Status status;
  StoreElement(algebra, answer, ElementType::kPred, 0,
               kernel::Lowering(algebra, status).Apply(*sort.called[0], arguments)[0]);
  if (!status.ok()) return status;
  return std::move(builder).Finish(1);
}

absl::StatusOr<wire::Sort> DescribeSort(const Instruction& sort) {
  const Shape& shape = sort.operand(0)->shape;
  if (shape.dims().back() > UINT32_MAX)
    return absl::UnimplementedError(
        absl::StrCat("instruction ", sort.name, ": rows of over 2^32 elements cannot be sorted"));
  wire::Sort step;
  step.set_length(shape.dims().back());
  step.set_rows(shape.element_count() / step.length());
  for (const Instruction* array : sort.operands) step.add_widths(ByteWidth(array->type()));
  return step;
}

wire::TopK DescribeTopK(const Instruction& topk) {
  wire::TopK step;
  const Shape& shape = topk.operand(0)->shape;
  step.set_length(shape.dims().back());
  step.set_rows(shape.element_count() / step.length());
  step.set_k(topk.attributes().k);
  step.set_width(ByteWidth(shape.type()));
  return step;
}

}  // namespace hlod::cpu
