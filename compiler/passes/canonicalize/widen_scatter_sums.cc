#include "compiler/passes/canonicalize/widen_scatter_sums.h"

#include "compiler/analysis/call_graph.h"
#include "compiler/rewrite/patterns.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

// Where the updates land is not known. Single elements cost no more in f64, so for them the worst
// case counts: that all land on one. Wider windows take twice as long, so for them the mean does.
bool MayDrift(const Instruction& scatter, int64_t max_terms) {
  const IndexingDims& dims = scatter.attributes().indexing;
  const int64_t updates = scatter.operand(2)->shape.element_count();
  const int64_t elements = scatter.shape.element_count();
  if (dims.unique_indices || elements == 0 || updates < elements) return false;
  const int64_t batches = Product(Pick(scatter.shape.dims(), dims.operand_batching));
  return updates / (updates == WindowCount(scatter) ? batches : elements) > max_terms;
}

// scatter(x, i, updates) => convert(scatter(convert(x), i, convert(updates)))
Instruction* Widen(const Instruction& scatter, int64_t max_terms, Module& module, Builder& b) {
  if (!IsFloatSum(scatter) || RealTypeOf(scatter.type()) != ElementType::kF32 ||
      !MayDrift(scatter, max_terms)) {
    return nullptr;
  }
  const ElementType type = IsComplex(scatter.type()) ? ElementType::kC128 : ElementType::kF64;
  Instruction wide = scatter;
  wide.called = {AddReducer(module, Opcode::kAdd, type)};
  Instruction* start = b.Convert(scatter.operand(0), type);
  Instruction* updates = b.Convert(scatter.operand(2), type);
  return b.Convert(b.Clone(wide, {start, scatter.operand(1), updates}, start->shape),
                   scatter.type());
}

}  // namespace

absl::StatusOr<bool> WidenScatterSums(Module& module, const PassTuning& tuning) {
  bool changed = false;
  for (Computation* computation : ControlComputations(module)) {
    changed |= RewriteEach(*computation, Opcode::kScatter, [&](Instruction& x, Rewriter& b) {
      return Widen(x, tuning.scatters.max_narrow_terms, module, b);
    });
  }
  return changed;
}

}  // namespace hlod
