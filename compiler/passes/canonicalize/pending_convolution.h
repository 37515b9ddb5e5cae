// The steps from which the passes that canonicalise convolutions build theirs.

#ifndef HLOD_COMPILER_PASSES_CANONICALIZE_PENDING_CONVOLUTION_H_
#define HLOD_COMPILER_PASSES_CANONICALIZE_PENDING_CONVOLUTION_H_

#include <initializer_list>
#include <optional>
#include <vector>

#include "compiler/rewrite/builder.h"

namespace hlod {

// A convolution that is not in a computation yet.
struct PendingConvolution;

Instruction* AddConvolution(PendingConvolution c, Builder& b);
Instruction* AddOnPaddedInput(PendingConvolution c, Builder& b);

struct PendingConvolution {
  ElementType type() const { return wide_type.value_or(input->type()); }

  Instruction* input;
  Instruction* filter;
  ConvolutionDims dims;
  std::vector<WindowDim> window;
  Dims sizes;
  int64_t max_phases = 1;                                                // Along one dimension.
  Instruction* (*add)(PendingConvolution, Builder&) = AddOnPaddedInput;  // For each phase.
  std::optional<ElementType> wide_type;  // Of the result, if its operands stay narrow.
};

// The new number of each of the given dimensions after a transpose.
void Renumber(DimSpan order, std::initializer_list<int64_t*> single, Dims& spatial);

// Returns the dimensions of the filter that must be reversed instead.
Dims TakeReversals(PendingConvolution& c);

// Adds one convolution for each phase of a dilated input, from that spatial dimension on.
Instruction* BuildByPhases(const PendingConvolution& c, size_t spatial, Builder& b);

// The same for each pair of the parts of complex operands.
Instruction* BuildByParts(const PendingConvolution& c, Builder& b);

// For a generated kernel, which then has no edge to test for at each tap. Null if there is no gain.
Instruction* PadBeforehand(const Instruction& convolution, Builder& b);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_CANONICALIZE_PENDING_CONVOLUTION_H_
