#ifndef HLOD_COMPILER_ANALYSIS_MATRIX_PRODUCT_H_
#define HLOD_COMPILER_ANALYSIS_MATRIX_PRODUCT_H_

#include <cstdint>
#include <optional>

#include "compiler/hlo/module.h"

namespace hlod {

// A dot as a batch of strided matrix products, whose result is dense: [batch..., rows, columns].
// Strides count elements.
struct MatrixProduct {
  Dims batch;
  Dims lhs_batch_strides;
  Dims rhs_batch_strides;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 1;
  int64_t lhs_row_stride = 0;
  int64_t lhs_depth_stride = 0;
  int64_t rhs_depth_stride = 0;
  int64_t rhs_column_stride = 0;
};

// The one stride with which some dimensions, in that order, run through a row-major array.
std::optional<int64_t> CollapsedStride(DimSpan sizes, DimSpan dims);

// Fails unless the rows, the columns and the depth each collapse.
std::optional<MatrixProduct> AsMatrixProduct(const Instruction& dot);

// The dimensions of operand 0 or 1 that are neither batch nor contracting.
Dims FreeDims(const Instruction& dot, int64_t operand);

}  // namespace hlod

#endif  // HLOD_COMPILER_ANALYSIS_MATRIX_PRODUCT_H_
