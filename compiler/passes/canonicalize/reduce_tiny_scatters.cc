#include "compiler/passes/canonicalize/reduce_tiny_scatters.h"

#include <algorithm>
#include <optional>

#include "compiler/analysis/call_graph.h"
#include "compiler/rewrite/patterns.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

Instruction* AsReduction(const Instruction& scatter, const PassTuning::Scatters& tuning,
                         Module& module, Builder& b) {
  const Shape& shape = scatter.shape;
  if (!shape.is_array() || shape.rank() != 1 || scatter.pinned) return nullptr;
  Instruction* indices = scatter.operand(1);
  Instruction* updates = scatter.operand(2);
  const IndexingDims& dims = scatter.attributes().indexing;
  const int64_t count = updates->shape.element_count();
  const int64_t width = std::max(ByteWidth(shape.type()), ByteWidth(indices->type()));
  if (!dims.window.empty() || dims.index_map.size() != 1 || updates->type() != shape.type() ||
      BitWidth(shape.type()) < 32 || IsComplex(shape.type()) ||
      shape.dim(0) > tuning.max_reduced_bytes / width || count < tuning.min_reduced_updates) {
    return nullptr;
  }
  const std::optional<Opcode> opcode = AsCommutativeReducer(*scatter.called[0]);
  const std::optional<Literal> identity = opcode ? IdentityOf(*opcode, shape.type()) : std::nullopt;
  if (!identity) return nullptr;

  if (BitWidth(indices->type()) < 32) indices = b.Convert(indices, ElementType::kS32);
  const Dims pairs = {count, shape.dim(0)};
  auto spread = [&](Instruction* x) { return b.Broadcast(b.Reshape(x, {count}), pairs, {0}); };
  Instruction* hits =
      b.Compare(Direction::kEq, spread(indices), b.Iota({indices->type(), pairs}, 1));
  Instruction* start = b.Constant(*identity);
  Instruction* totals = b.Reduce(b.Select(hits, spread(updates), start), start, {0},
                                 AddReducer(module, *opcode, shape.type()));
  return b.Binary(*opcode, scatter.operand(0), totals);
}

}  // namespace

absl::StatusOr<bool> ReduceTinyScatters(Module& module, const PassTuning& tuning) {
  bool changed = false;
  for (Computation* computation : ControlComputations(module)) {
    changed |= RewriteEach(*computation, Opcode::kScatter, [&](Instruction& x, Rewriter& b) {
      return AsReduction(x, tuning.scatters, module, b);
    });
  }
  return changed;
}

}  // namespace hlod
