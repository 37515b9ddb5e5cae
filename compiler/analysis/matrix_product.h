#ifndef HLOD_COMPILER_ANALYSIS_MATRIX_PRODUCT_H_
#define HLOD_COMPILER_ANALYSIS_MATRIX_PRODUCT_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/hlo/module.h"

namespace hlod {

// A dot or a convolution as a batch of matrix products. Strides count elements.
//
// The left operand's rows and depth may each run over several axes. For a convolution those
// overlap: a row is the patch of the input under one window, and no copy of the patches is made.
struct MatrixProduct {
  struct Axis {
    int64_t size;
    int64_t stride;
  };
  struct BatchAxis {
    int64_t size;
    int64_t lhs_stride;
    int64_t rhs_stride;
    int64_t result_stride;
  };

  int64_t batch_size() const;
  int64_t rows() const;

  std::vector<BatchAxis> batch;
  std::vector<Axis> lhs_rows;
  std::vector<Axis> lhs_depth;
  int64_t columns = 1;
  int64_t rhs_depth_stride = 0;
  int64_t rhs_column_stride = 0;
  int64_t result_row_stride = 0;
};

// The sums of a product of narrow floats have one level of blocks, which limits their depth.
inline constexpr int64_t kMaxNarrowDepth = 64 << 10;

// The one stride with which some dimensions, in that order, run through a row-major array.
std::optional<int64_t> CollapsedStride(DimSpan sizes, DimSpan dims);

// Of a dot whose right operand's depth and columns each collapse, or of a convolution in the form
// that CanonicalizeConvolutions gives.
std::optional<MatrixProduct> AsMatrixProduct(const Instruction& instruction);

// Whether a convolution's groups are wide enough to fill a matrix product's registers.
bool SuitsMatrixProduct(const Instruction& convolution);

// The features of one group's results.
int64_t ColumnsOf(const Instruction& convolution);

// Whether the runtime can take its operands as the bf16 or bytes that they are, for sums of that
// type.
bool SuitsNarrowProduct(const Instruction& convolution, ElementType sums);

// Whether a convolution that is a matrix product may take Winograd's method: f32 images with their
// channels last and in whole vectors, a dense 3x3 filter, and the default precision.
bool AllowsWinograd(const Instruction& product);

// The dimensions of a dot's operand 0 or 1 that are neither batch nor contracting.
Dims FreeDims(const Instruction& dot, int64_t operand);

}  // namespace hlod

#endif  // HLOD_COMPILER_ANALYSIS_MATRIX_PRODUCT_H_
