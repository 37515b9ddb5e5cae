#include "compiler/passes/canonicalize/select_one_hots.h"

#include <algorithm>
#include <vector>

#include "compiler/analysis/call_graph.h"
#include "compiler/rewrite/lift.h"
#include "compiler/rewrite/patterns.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

// A sum or a selection may yet become an update in place.
bool IsWholePass(const Instruction* x) {
  return IsElementwise(x->opcode) && x->opcode != Opcode::kAdd && x->opcode != Opcode::kSelect;
}

std::vector<bool> WhichJoinAPass(const Computation& computation) {
  std::vector<bool> joins(computation.size());
  for (const Instruction* user : computation.instructions()) {
    if (IsWholePass(user) ||
        (user->opcode == Opcode::kAdd && std::ranges::any_of(user->operands, IsWholePass))) {
      for (const Instruction* operand : user->operands) joins[operand->id] = true;
    }
  }
  return joins;
}

Instruction* AsSelection(const Instruction& scatter, Builder& b) {
  const Shape& shape = scatter.shape;
  if (!shape.is_array() || AsSplat(scatter.operand(0)) == nullptr) return nullptr;
  Instruction* indices = scatter.operand(1);
  Instruction* updates = scatter.operand(2);
  const IndexingDims& dims = scatter.attributes().indexing;
  const Dims rows = Pick(shape.dims(), dims.operand_batching);
  if (!dims.window.empty() || dims.index_map.size() != 1 || std::ssize(rows) + 1 != shape.rank() ||
      updates->shape.element_count() != Product(rows) || updates->type() != shape.type() ||
      !std::ranges::is_sorted(dims.operand_batching) ||
      !std::ranges::is_sorted(dims.indices_batching) || shape.dim(dims.index_map[0]) > INT32_MAX) {
    return nullptr;
  }
  if (BitWidth(indices->type()) < 32) indices = b.Convert(indices, ElementType::kS32);
  const auto spread = [&](Instruction* x) {
    return b.Broadcast(b.Reshape(x, rows), shape.dims(), dims.operand_batching);
  };
  Instruction* before =
      b.Broadcast(b.Constant(*AsSplat(scatter.operand(0))), updates->shape.dims());
  Instruction* after = ApplyToArrays(*scatter.called[0], {before, updates}, b);
  Instruction* hits = b.Compare(Direction::kEq, spread(indices),
                                b.Iota(shape.WithType(indices->type()), dims.index_map[0]));
  return b.Select(hits, spread(after), scatter.operand(0));
}

}  // namespace

absl::StatusOr<bool> SelectOneHots(Module& module) {
  bool changed = false;
  for (Computation* computation : ControlComputations(module)) {
    if (!computation->Contains(Opcode::kScatter)) continue;
    const std::vector<bool> joins = WhichJoinAPass(*computation);
    changed |= RewriteEach(*computation, Opcode::kScatter, [&](Instruction& x, Rewriter& b) {
      return joins[x.id] ? AsSelection(x, b) : nullptr;
    });
  }
  return changed;
}

}  // namespace hlod
