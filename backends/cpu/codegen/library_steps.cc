#include "backends/cpu/codegen/library_steps.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "backends/llvm/program_parts.h"
#include "compiler/analysis/library_calls.h"
#include "compiler/analysis/matrix_product.h"
#include "compiler/base/status_macros.h"
#include "compiler/kernel/lowering.h"
#include "compiler/kernel/operators.h"

namespace hlod::cpu {
namespace {

void DescribeProduct(const Instruction& instruction, wire::MatrixProduct& step) {
  const MatrixProduct product = *AsMatrixProduct(instruction);
  step.set_type(static_cast<uint32_t>(instruction.type()));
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
  step.set_pinned(instruction.pinned);
  step.set_columns(product.columns);
  step.set_rhs_depth_stride(product.rhs_depth_stride);
  step.set_rhs_column_stride(product.rhs_column_stride);
  step.set_result_row_stride(product.result_row_stride);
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

absl::Status DescribeSort(const Instruction& sort, KernelSet& kernels, wire::Sort& step) {
  const Shape& shape = sort.operand(0)->shape;
  if (shape.dims().back() > UINT32_MAX)
    return absl::UnimplementedError(
        absl::StrCat("instruction ", sort.name, ": rows of over 2^32 elements cannot be sorted"));
  step.set_length(shape.dims().back());
  step.set_rows(shape.element_count() / step.length());
  for (const Instruction* array : sort.operands) step.add_widths(ByteWidth(array->type()));
  if (IsKeySort(sort)) return absl::OkStatus();
  HLOD_ASSIGN_OR_RETURN(kernel::Kernel comparator, BuildComparator(sort, kernels.traits()));
  step.mutable_comparator()->set_entry(kernels.Add(std::move(comparator)));
  return absl::OkStatus();
}

void DescribeTopK(const Instruction& topk, wire::TopK& step) {
  const Shape& shape = topk.operand(0)->shape;
  step.set_length(shape.dims().back());
  step.set_rows(shape.element_count() / step.length());
  step.set_k(topk.attributes().k);
  step.set_width(ByteWidth(shape.type()));
}

void DescribeFeed(const Shape& data, wire::Feed& step) {
  for (const Shape& leaf : data.Leaves()) {
    wire::Feed::Array& array = *step.add_arrays();
    array.set_type(static_cast<uint32_t>(leaf.type()));
    array.mutable_sizes()->Assign(leaf.dims().begin(), leaf.dims().end());
  }
}

}  // namespace

absl::Status DescribeLibraryStep(const Instruction& instruction, KernelSet& kernels,
                                 wire::Step& step) {
  switch (instruction.opcode) {
    case Opcode::kConvolution:
    case Opcode::kDot:
      DescribeProduct(instruction, *step.mutable_matrix_product());
      return absl::OkStatus();
    case Opcode::kSort:
      return DescribeSort(instruction, kernels, *step.mutable_sort());
    case Opcode::kTopk:
      DescribeTopK(instruction, *step.mutable_top_k());
      return absl::OkStatus();
    case Opcode::kFft:
      DescribeFft(instruction, *step.mutable_fft());
      return absl::OkStatus();
    case Opcode::kInfeed:
      DescribeFeed(instruction.shape.element(0), *step.mutable_infeed());
      return absl::OkStatus();
    case Opcode::kOutfeed:
      DescribeFeed(instruction.operand(0)->shape, *step.mutable_outfeed());
      return absl::OkStatus();
    default:
      if (!IsCountDraws(instruction)) return UnsupportedStep(instruction, "cpu");
      step.mutable_count_draws();
      return absl::OkStatus();
  }
}

}  // namespace hlod::cpu
