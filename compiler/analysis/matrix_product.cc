#include "compiler/analysis/matrix_product.h"

#include <algorithm>

#include "compiler/rewrite/patterns.h"

namespace hlod {
namespace {

using Axis = MatrixProduct::Axis;

// Drops axes of size 1 and joins those that continue each other, but leaves at least one.
std::vector<Axis> Collapsed(const std::vector<Axis>& axes) {
  std::vector<Axis> collapsed;
  for (const Axis& axis : axes) {
    if (axis.size == 1) continue;
    if (!collapsed.empty() && collapsed.back().stride == axis.size * axis.stride) {
      collapsed.back() = {collapsed.back().size * axis.size, axis.stride};
    } else {
      collapsed.push_back(axis);
    }
  }
  if (collapsed.empty()) collapsed.push_back({1, 1});
  return collapsed;
}

std::vector<Axis> AxesOf(DimSpan sizes, DimSpan dims) {
  const Dims strides = RowMajorStrides(sizes);
  std::vector<Axis> axes;
  for (int64_t dim : dims) axes.push_back({sizes[dim], strides[dim]});
  return Collapsed(axes);
}

std::optional<MatrixProduct> FromDot(const Instruction& dot) {
  const DotDims& dims = dot.attributes().dot;
  const Dims& lhs = dot.operand(0)->shape.dims();
  const Dims& rhs = dot.operand(1)->shape.dims();
  const std::vector<Axis> depth = AxesOf(rhs, dims.rhs_contracting);
  const std::vector<Axis> columns = AxesOf(rhs, FreeDims(dot, 1));
  if (depth.size() > 1 || columns.size() > 1) return std::nullopt;
  MatrixProduct product = {.lhs_rows = AxesOf(lhs, FreeDims(dot, 0)),
                           .lhs_depth = AxesOf(lhs, dims.lhs_contracting),
                           .columns = columns[0].size,
                           .rhs_depth_stride = depth[0].stride,
                           .rhs_column_stride = columns[0].stride,
                           .result_row_stride = columns[0].size};
  for (size_t i = 0; i < dims.lhs_batch.size(); ++i) {
    product.batch.push_back({lhs[dims.lhs_batch[i]], RowMajorStrides(lhs)[dims.lhs_batch[i]],
                             RowMajorStrides(rhs)[dims.rhs_batch[i]],
                             RowMajorStrides(dot.shape.dims())[i]});
  }
  return product;
}

// Each group is one product of the batch. The depth runs over the filter's dimensions in its order.
std::optional<MatrixProduct> FromConvolution(const Instruction& convolution) {
  const ConvolutionDims& dims = convolution.attributes().convolution;
  const Shape& input = convolution.operand(0)->shape;
  const Shape& filter = convolution.operand(1)->shape;
  const Shape& output = convolution.shape;
  const int64_t last = output.rank() - 1;
  const bool is_wide = input.type() == output.type() && filter.type() == output.type();
  const bool is_narrow =
      SuitsNarrowProduct(convolution, output.type()) && dims.kernel_input_feature == last - 1;
  if (!SuitsMatrixProduct(convolution) || BitWidth(output.type()) < 32 ||
      IsComplex(output.type()) || !(is_wide || is_narrow) || dims.output_feature != last ||
      dims.kernel_output_feature != last) {
    return std::nullopt;
  }
  const Dims strides = RowMajorStrides(input.dims());
  std::vector<Axis> rows(last);
  std::vector<Axis> depth(last);
  const Axis batch =
      rows[dims.output_batch] = {output.dim(dims.output_batch), strides[dims.input_batch]};
  const Axis features = depth[dims.kernel_input_feature] = {filter.dim(dims.kernel_input_feature),
                                                            strides[dims.input_feature]};
  for (size_t i = 0; i < dims.input_spatial.size(); ++i) {
    const WindowDim& w = convolution.attributes().window[i];
    if (w.pad_low != 0 || w.pad_high != 0 || w.base_dilation != 1 || w.reversed)
      return std::nullopt;
    const int64_t stride = strides[dims.input_spatial[i]];
    const int64_t places = output.dim(dims.output_spatial[i]);
    rows[dims.output_spatial[i]] = {places, places > 1 ? stride * w.stride : 0};
    depth[dims.kernel_spatial[i]] = {w.size, w.size > 1 ? stride * w.window_dilation : 0};
  }
  const int64_t groups = dims.feature_groups * dims.batch_groups;
  const int64_t columns = output.dim(last) / groups;
  const Axis grouped = dims.batch_groups > 1 ? batch : features;
  return MatrixProduct{.batch = {{groups, grouped.size * grouped.stride, columns, columns}},
                       .lhs_rows = Collapsed(rows),
                       .lhs_depth = Collapsed(depth),
                       .columns = columns,
                       .rhs_depth_stride = output.dim(last),
                       .rhs_column_stride = 1,
                       .result_row_stride = output.dim(last)};
}

}  // namespace

int64_t MatrixProduct::batch_size() const {
  int64_t size = 1;
  for (const BatchAxis& axis : batch) size *= axis.size;
  return size;
}

int64_t MatrixProduct::rows() const {
  int64_t size = 1;
  for (const Axis& axis : lhs_rows) size *= axis.size;
  return size;
}

std::optional<int64_t> CollapsedStride(DimSpan sizes, DimSpan dims) {
  const std::vector<Axis> axes = AxesOf(sizes, dims);
  return axes.size() == 1 ? std::optional(axes[0].stride) : std::nullopt;
}

Dims FreeDims(const Instruction& dot, int64_t operand) {
  const DotDims& dims = dot.attributes().dot;
  return OtherDims(dot.operand(operand)->shape.rank(),
                   operand == 0 ? Join(dims.lhs_batch, dims.lhs_contracting)
                                : Join(dims.rhs_batch, dims.rhs_contracting));
}

int64_t ColumnsOf(const Instruction& convolution) {
  const ConvolutionDims& dims = convolution.attributes().convolution;
  return convolution.shape.dim(dims.output_feature) / dims.feature_groups / dims.batch_groups;
}

bool SuitsMatrixProduct(const Instruction& convolution) {
  const ConvolutionDims& dims = convolution.attributes().convolution;
  const int64_t channels = convolution.operand(1)->shape.dim(dims.kernel_input_feature);
  const bool ungrouped = dims.feature_groups * dims.batch_groups == 1;
  return convolution.type() != ElementType::kPred && convolution.shape.element_count() > 0 &&
         convolution.operand(0)->shape.element_count() > 0 && TermCount(convolution) > 0 &&
         (ColumnsOf(convolution) >= 4 || (ungrouped && channels >= 8));
}

bool SuitsNarrowProduct(const Instruction& convolution, ElementType sums) {
  constexpr int64_t kMinChannels = 8;
  const auto is_narrow = [&](const Instruction* x) {
    if (sums == ElementType::kF32) return x->type() == ElementType::kBF16;
    return sums == ElementType::kS32 && IsInteger(x->type()) && BitWidth(x->type()) == 8;
  };
  const ConvolutionDims& dims = convolution.attributes().convolution;
  return std::ranges::all_of(convolution.operands, is_narrow) && !convolution.pinned &&
         dims.input_feature + 1 == convolution.shape.rank() &&
         convolution.operand(1)->shape.dim(dims.kernel_input_feature) >= kMinChannels &&
         TermCount(convolution) <= kMaxNarrowDepth;
}

bool AllowsWinograd(const Instruction& product) {
  if (product.opcode != Opcode::kConvolution || product.operand(0)->type() != ElementType::kF32 ||
      product.pinned) {
    return false;
  }
  const ConvolutionDims channels_last = {0, 3, {1, 2}, 2, 3, {0, 1}, 0, 3, {1, 2}};
  const Shape& filter = product.operand(1)->shape;
  auto is_ample = [](int64_t channels) { return channels >= 32 && channels % 16 == 0; };
  return product.attributes().convolution == channels_last &&
         std::ranges::count(product.attributes().window, WindowDim{.size = 3}) == 2 &&
         is_ample(filter.dim(2)) && is_ample(filter.dim(3));
}

std::optional<MatrixProduct> AsMatrixProduct(const Instruction& instruction) {
  return instruction.opcode == Opcode::kDot ? FromDot(instruction) : FromConvolution(instruction);
}

}  // namespace hlod
