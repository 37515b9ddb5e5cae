#include "backends/cpu/codegen/library_steps.h"

#include "absl/strings/str_cat.h"
#include "compiler/analysis/matrix_product.h"

namespace hlod::cpu {
namespace {

void DescribeDot(const Instruction& dot, wire::MatrixProduct& step) {
  const MatrixProduct product = *AsMatrixProduct(dot);
  step.set_type(static_cast<uint32_t>(dot.type()));
  step.mutable_batch()->Assign(product.batch.begin(), product.batch.end());
  step.mutable_lhs_batch_strides()->Assign(product.lhs_batch_strides.begin(), product.lhs_batch_strides.end());
  step.mutable_rhs_batch_strides()->Assign(product.rhs_batch_strides.begin(), product.rhs_batch_strides.end());
  step.set_rows(product.rows);
  step.set_columns(product.columns);
  step.set_depth(product.depth);
  step.set_lhs_row_stride(product.lhs_row_stride);
  step.set_lhs_depth_stride(product.lhs_depth_stride);
  step.set_rhs_depth_stride(product.rhs_depth_stride);
  step.set_rhs_column_stride(product.rhs_column_stride);
}

}  // namespace

absl::Status DescribeLibraryStep(const Instruction& instruction, KernelSet& kernels,
                                 wire::Step& step) {
  switch (instruction.opcode) {
    case Opcode::kDot:
      DescribeDot(instruction, *step.mutable_matrix_product());
      return absl::OkStatus();
    case Opcode::kCustomCall:
      return absl::UnimplementedError(absl::StrCat("instruction ", instruction.name, ": the custom call ",
                                                   instruction.attributes().custom_call_target, " is not supported"));
    default:
      return absl::UnimplementedError(absl::StrCat("instruction ", instruction.name, ": ",
                                                   NameOf(instruction.opcode), " is not supported on the cpu target"));
  }
}

}  // namespace hlod::cpu
