#include "compiler/passes/canonicalize/canonicalize_convolutions.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "compiler/analysis/call_graph.h"
#include "compiler/analysis/matrix_product.h"
#include "compiler/passes/canonicalize/pending_convolution.h"
#include "compiler/rewrite/formula.h"
#include "compiler/rewrite/patterns.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

Instruction* Canonicalize(const Instruction& convolution, const PassTuning& tuning, Builder& b) {
  if (!SuitsMatrixProduct(convolution)) return PadBeforehand(convolution, b);
  if (AsMatrixProduct(convolution)) return nullptr;
  ElementType type = WideTypeOf(convolution.type());
  if (IsInteger(type)) type = IntegerType(std::max(BitWidth(type), 32), true);
  const bool stays_narrow =
      SuitsNarrowProduct(convolution, type) &&
      (IsInteger(type) ||
       tuning.products.min_bf16_side <= std::min(TermCount(convolution), ColumnsOf(convolution)));
  auto operand = [&](int64_t i) {
    Instruction* x = convolution.operand(i);
    if (stays_narrow) return x;
    return b.Convert(IsInteger(type) ? b.Convert(x, convolution.type()) : x, type);
  };
  PendingConvolution c = {operand(0), operand(1), convolution.attributes().convolution,
                          convolution.attributes().window};
  if (stays_narrow) c.wide_type = type;
  c.max_phases = tuning.max_convolution_phases;
  ConvolutionDims& dims = c.dims;
  const int64_t rank = convolution.shape.rank();

  // The filter's dimensions take the order of the input's, so that a patch is read as it lies.
  Dims filter_order(rank, dims.kernel_output_feature);

  filter_order[dims.input_feature] = dims.kernel_input_feature;
  for (size_t i = 0; i < c.window.size(); ++i) {
    filter_order[dims.input_spatial[i]] = dims.kernel_spatial[i];
  }
  auto* features = filter_order.begin() + dims.input_batch;
  std::rotate(features, features + 1, filter_order.end());
  c.filter = b.Transpose(b.Reverse(c.filter, TakeReversals(c)), filter_order);
  Renumber(filter_order, {&dims.kernel_input_feature, &dims.kernel_output_feature},
           dims.kernel_spatial);

  const Dims order = Join(OtherDims(rank, {dims.output_feature}), {dims.output_feature});
  c.sizes = Pick(convolution.shape.dims(), order);
  Renumber(order, {&dims.output_batch, &dims.output_feature}, dims.output_spatial);
  Instruction* result = IsComplex(type) ? BuildByParts(c, b) : BuildByPhases(c, 0, b);
  return b.Convert(b.Transpose(result, InversePermutation(order)), convolution.type());
}

}  // namespace

absl::StatusOr<bool> CanonicalizeConvolutions(Module& module, const PassTuning& tuning) {
  bool changed = false;
  for (Computation* computation : ControlComputations(module)) {
    changed |= RewriteEach(*computation, Opcode::kConvolution, [&](Instruction& each, Rewriter& b) {
      return Canonicalize(each, tuning, b);
    });
  }
  return changed;
}

}  // namespace hlod
