#include "compiler/passes/canonicalize/transpose_tall_matrices.h"

#include <optional>
#include <utility>
#include <vector>

#include "compiler/analysis/call_graph.h"
#include "compiler/analysis/loop_analysis.h"
#include "compiler/analysis/stage.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

// A sum along a tiny row is written out term by term, so the lanes can only run down the columns.
bool IsBetterTransposed(const Shape& matrix, int64_t contracted,
                        const PassTuning::Products& tuning) {
  const int64_t row = matrix.dim(1);
  if (row < 2 || row > tuning.max_short_row || matrix.byte_size() > tuning.max_transposed_bytes)
    return false;
  return matrix.dim(0) >= tuning.min_tallness * row ||
         (contracted == 1 && row <= kMaxUnrolledTerms && matrix.dim(0) >= row);
}

// The transpose is built in the body, and `hoist-loop-invariants` moves it out.
Instruction* WithTransposedMatrix(const Instruction& dot, const std::vector<bool>& is_passed,
                                  const PassTuning::Products& tuning, Builder& b) {
  for (const int64_t side : {0, 1}) {
    Instruction* matrix = dot.operand(side);
    const Shape& shape = matrix->shape;
    const std::optional<int64_t> element = StateElementOf(matrix);
    DotDims dims = dot.attributes().dot;
    Dims& contracting = side == 0 ? dims.lhs_contracting : dims.rhs_contracting;
    if (dot.pinned || !element || !is_passed[*element] || shape.rank() != 2 ||
        dot.operand(1 - side)->shape.rank() != 1 || contracting.size() != 1 ||
        !IsBetterTransposed(shape, contracting[0], tuning)) {
      continue;
    }
    contracting[0] = 1 - contracting[0];
    Instruction product(Opcode::kDot, dot.shape, dot.operands);
    product.operands[side] = b.Transpose(matrix, {1, 0});
    product.mutable_attributes().dot = dims;
    return b.Add(std::move(product));
  }
  return nullptr;
}

}  // namespace

absl::StatusOr<bool> TransposeTallMatrices(Module& module, const PassTuning& tuning) {
  bool changed = false;
  for (const Computation* computation : ControlComputations(module)) {
    for (const Instruction* loop : computation->callers_and_effects()) {
      if (loop->opcode != Opcode::kWhile || !loop->called[0]->Contains(Opcode::kDot)) continue;
      const std::vector<bool> is_passed = PassedThroughElements(*loop);
      changed |= RewriteEach(*loop->called[0], Opcode::kDot, [&](Instruction& dot, Rewriter& b) {
        return WithTransposedMatrix(dot, is_passed, tuning.products, b);
      });
    }
  }
  return changed;
}

}  // namespace hlod
