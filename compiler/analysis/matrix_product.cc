#include "compiler/analysis/matrix_product.h"

namespace hlod {

std::optional<int64_t> CollapsedStride(DimSpan sizes, DimSpan dims) {
  const Dims strides = RowMajorStrides(sizes);
  int64_t stride = 0;
  for (int64_t dim : dims) {
    if (sizes[dim] == 1) continue;
    if (stride != 0 && stride != strides[dim] * sizes[dim]) return std::nullopt;
    stride = strides[dim];
  }
  return stride == 0 ? 1 : stride;
}

Dims FreeDims(const Instruction& dot, int64_t operand) {
  const DotDims& dims = dot.attributes().dot;
  return OtherDims(dot.operand(operand)->shape.rank(),
                   operand == 0 ? Join(dims.lhs_batch, dims.lhs_contracting)
                                : Join(dims.rhs_batch, dims.rhs_contracting));
}

std::optional<MatrixProduct> AsMatrixProduct(const Instruction& dot) {
  const DotDims& dims = dot.attributes().dot;
  const Dims& lhs = dot.operand(0)->shape.dims();
  const Dims& rhs = dot.operand(1)->shape.dims();
  const Dims rows = FreeDims(dot, 0);
  const Dims columns = FreeDims(dot, 1);
  const std::optional<int64_t> lhs_row = CollapsedStride(lhs, rows);
  const std::optional<int64_t> lhs_depth = CollapsedStride(lhs, dims.lhs_contracting);
  const std::optional<int64_t> rhs_depth = CollapsedStride(rhs, dims.rhs_contracting);
  const std::optional<int64_t> rhs_column = CollapsedStride(rhs, columns);
  if (!lhs_row || !lhs_depth || !rhs_depth || !rhs_column) return std::nullopt;
  return MatrixProduct{
      .batch = Pick(lhs, dims.lhs_batch),
      .lhs_batch_strides = Pick(RowMajorStrides(lhs), dims.lhs_batch),
      .rhs_batch_strides = Pick(RowMajorStrides(rhs), dims.rhs_batch),
      .rows = Product(Pick(lhs, rows)),
      .columns = Product(Pick(rhs, columns)),
      .depth = Product(Pick(lhs, dims.lhs_contracting)),
      .lhs_row_stride = *lhs_row,
      .lhs_depth_stride = *lhs_depth,
      .rhs_depth_stride = *rhs_depth,
      .rhs_column_stride = *rhs_column,
  };
}

}  // namespace hlod
