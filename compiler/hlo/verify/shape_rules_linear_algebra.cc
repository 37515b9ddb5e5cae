#include "compiler/hlo/verify/shape_rules.h"

namespace hlod::shape_rules {
namespace {

absl::Status CheckSquareMatrices(const Shape& shape) {
  HLOD_REQUIRE(IsFloat(shape.type()) || IsComplex(shape.type()), "is not defined on ",
               shape.type());
  HLOD_REQUIRE(shape.rank() >= 2 && shape.dim(shape.rank() - 1) == shape.dim(shape.rank() - 2),
               shape, " does not hold square matrices");
  return absl::OkStatus();
}

}  // namespace

Inferred Dot(const Instruction& instruction) {
  const Shape& lhs = instruction.operand(0)->shape;
  const Shape& rhs = instruction.operand(1)->shape;
  const DotDims& dims = instruction.attributes().dot;
  const Dims lhs_paired = Join(dims.lhs_batch, dims.lhs_contracting);
  const Dims rhs_paired = Join(dims.rhs_batch, dims.rhs_contracting);
  HLOD_REQUIRE(instruction.shape.is_array(), "gives an array, not ", instruction.shape);
  HLOD_REQUIRE(AreDistinctDims(lhs_paired, lhs.rank()), "the batch and contracting dimensions ",
               lhs_paired, " are not distinct dimensions of ", lhs);
  HLOD_REQUIRE(AreDistinctDims(rhs_paired, rhs.rank()), "the batch and contracting dimensions ",
               rhs_paired, " are not distinct dimensions of ", rhs);
  const Dims batch = Pick(lhs.dims(), dims.lhs_batch);
  HLOD_REQUIRE(batch == Pick(rhs.dims(), dims.rhs_batch), "the batch dimensions of ", lhs, " and ",
               rhs, " differ");
  HLOD_REQUIRE(Pick(lhs.dims(), dims.lhs_contracting) == Pick(rhs.dims(), dims.rhs_contracting),
               "the contracting dimensions of ", lhs, " and ", rhs, " differ");
  return Shape(instruction.type(), Join(batch, Pick(lhs.dims(), OtherDims(lhs.rank(), lhs_paired)),
                                        Pick(rhs.dims(), OtherDims(rhs.rank(), rhs_paired))));
}

Inferred Convolution(const Instruction& instruction) {
  const Shape& input = instruction.operand(0)->shape;
  const Shape& kernel = instruction.operand(1)->shape;
  const ConvolutionDims& dims = instruction.attributes().convolution;
  const std::vector<WindowDim>& window = instruction.attributes().window;
  const int64_t rank = input.rank();
  const Dims output_order = Join({dims.output_batch, dims.output_feature}, dims.output_spatial);
  HLOD_REQUIRE(instruction.shape.is_array(), "gives an array, not ", instruction.shape);
  HLOD_REQUIRE(
      kernel.rank() == rank && IsPermutation(output_order, rank) &&
          IsPermutation(Join({dims.input_batch, dims.input_feature}, dims.input_spatial), rank) &&
          IsPermutation(
              Join({dims.kernel_input_feature, dims.kernel_output_feature}, dims.kernel_spatial),
              rank),
      "the labels do not name each dimension of ", input, ", ", kernel, " and the result once");
  HLOD_ASSIGN_OR_RETURN(const Dims places, WindowPlaces(input, dims.input_spatial, window));
  for (int64_t i = 0; i < std::ssize(window); ++i) {
    HLOD_REQUIRE(window[i].size == kernel.dim(dims.kernel_spatial[i]), "window dimension ", i,
                 " has size ", window[i].size, ", unlike the kernel ", kernel);
  }

  const int64_t batch = input.dim(dims.input_batch);
  const int64_t features = input.dim(dims.input_feature);
  const int64_t outputs = kernel.dim(dims.kernel_output_feature);
  HLOD_REQUIRE(dims.feature_groups > 0 && dims.batch_groups > 0 &&
                   (dims.feature_groups == 1 || dims.batch_groups == 1),
               "group counts must be positive, and only one may exceed 1");
  HLOD_REQUIRE(features == WideInt{dims.feature_groups} * kernel.dim(dims.kernel_input_feature),
               "the input's ", features, " features are not ", dims.feature_groups,
               " groups of the kernel's ", kernel.dim(dims.kernel_input_feature));
  HLOD_REQUIRE(batch % dims.batch_groups == 0, "a batch of ", batch, " does not divide into ",
               dims.batch_groups, " groups");
  HLOD_REQUIRE(outputs % (dims.feature_groups * dims.batch_groups) == 0, outputs,
               " output features do not divide into ", dims.feature_groups * dims.batch_groups,
               " groups");
  return Shape(instruction.type(), Pick(Join({batch / dims.batch_groups, outputs}, places),
                                        InversePermutation(output_order)));
}

Inferred Fft(const Instruction& instruction) {
  const Shape& operand = instruction.operand(0)->shape;
  const FftType kind = instruction.attributes().fft_type;
  const Dims& lengths = instruction.attributes().sizes;
  const ElementType real = RealTypeOf(operand.type());
  HLOD_REQUIRE((real == ElementType::kF32 || real == ElementType::kF64) &&
                   IsComplex(operand.type()) == (kind != FftType::kRfft),
               "this transform is not defined on ", operand.type());
  HLOD_REQUIRE(!lengths.empty() && lengths.size() <= 3 && std::ssize(lengths) <= operand.rank(),
               "cannot transform ", std::ssize(lengths), " dimensions of ", operand);
  HLOD_RETURN_IF_ERROR(CheckArrayBounds(real, lengths));

  // A real signal of length n has n / 2 + 1 independent bins; an empty one may also have none.
  Dims signal = Join(DimSpan(operand.dims()).first(operand.rank() - lengths.size()), lengths);
  Dims spectrum = signal;
  if (operand.dims().back() != 0 || lengths.back() != 0) spectrum.back() = lengths.back() / 2 + 1;
  HLOD_REQUIRE(operand.dims() == (kind == FftType::kIrfft ? spectrum : signal), "fft_length ",
               lengths, " does not match ", operand);
  if (kind == FftType::kIrfft) return Shape(real, signal);
  if (kind != FftType::kRfft) return operand;
  return Shape(real == ElementType::kF32 ? ElementType::kC64 : ElementType::kC128, spectrum);
}

Inferred Cholesky(const Instruction& instruction) {
  HLOD_RETURN_IF_ERROR(CheckSquareMatrices(instruction.operand(0)->shape));
  return instruction.operand(0)->shape;
}

Inferred TriangularSolve(const Instruction& instruction) {
  const Shape& a = instruction.operand(0)->shape;
  const Shape& b = instruction.operand(1)->shape;
  HLOD_RETURN_IF_ERROR(CheckSquareMatrices(a));
  Dims sizes = a.dims();
  const int64_t free_dim = a.rank() - (instruction.attributes().left_side ? 1 : 2);
  if (b.rank() == a.rank()) sizes[free_dim] = b.dim(free_dim);
  HLOD_REQUIRE(b == Shape(a.type(), sizes), b, " is not a right-hand side for ", a);
  return b;
}

}  // namespace hlod::shape_rules
