#include "compiler/passes/canonicalize/rotate_short_axes.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/analysis/call_graph.h"
#include "compiler/analysis/stage.h"
#include "compiler/rewrite/patterns.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

using Tuning = PassTuning::Rotation;

bool HasShortLastAxis(const Shape& shape, const Tuning& tuning) {
  if (!shape.is_array() || shape.rank() < 3 || shape.element_count() < tuning.min_elements)
    return false;
  const int64_t last = shape.dims().back();
  return last > 1 && last <= kMaxUnrolledTerms &&
         shape.dim(shape.rank() - 2) >= tuning.min_long_axis;
}

// Rotating its operand changes the order of its terms.
bool TakesRotatedOperand(const Instruction& user) {
  return user.opcode == Opcode::kReduce && !user.pinned && AsCommutativeReducer(*user.called[0]);
}

// Which instructions to rotate: those that stem from broadcasts alone, and end in reductions alone.
std::vector<bool> Choose(const Computation& computation, const Tuning& tuning) {
  std::vector<bool> chosen(computation.size());
  for (const Instruction* each : computation.instructions()) {
    if (!HasShortLastAxis(each->shape, tuning)) continue;
    chosen[each->id] =
        each->opcode == Opcode::kBroadcast
            ? tuning.min_repeats * each->operand(0)->shape.element_count() <=
                  each->shape.element_count()
            : IsElementwise(each->opcode) &&
                  std::ranges::all_of(each->operands, [&](auto* x) { return chosen[x->id]; });
  }
  // A value that is needed as it is takes all that it touches along, so that none is computed
  // twice. A broadcast costs nothing, so it may stand in both forms.
  std::vector<std::vector<int32_t>> neighbours(computation.size());
  std::vector<int32_t> pending;
  if (computation.root()->opcode != Opcode::kBroadcast) pending.push_back(computation.root()->id);
  for (const Instruction* each : computation.instructions()) {
    for (const Instruction* operand : each->operands) {
      if (!chosen[operand->id] || operand->opcode == Opcode::kBroadcast) continue;
      if (chosen[each->id]) {
        neighbours[each->id].push_back(operand->id);
        neighbours[operand->id].push_back(each->id);
      } else if (!TakesRotatedOperand(*each)) {
        pending.push_back(operand->id);
      }
    }
  }
  while (!pending.empty()) {
    const int32_t id = pending.back();
    pending.pop_back();
    if (chosen[id]) pending.insert(pending.end(), neighbours[id].begin(), neighbours[id].end());
    chosen[id] = false;
  }
  return chosen;
}

Dims Swapped(Dims dims, int64_t rank) {
  for (int64_t& dim : dims) dim = dim < rank - 2 ? dim : 2 * rank - 3 - dim;
  return dims;
}

Dims SortingOrder(const Dims& values) {
  Dims order = Sequence(std::ssize(values));
  std::ranges::sort(order, {}, [&](int64_t i) { return values[i]; });
  return order;
}

bool Rotate(Computation& computation, const Tuning& tuning) {
  auto suits = [&](const Instruction* each) { return HasShortLastAxis(each->shape, tuning); };
  if (std::ranges::none_of(computation.instructions(), suits)) return false;
  const std::vector<bool> chosen = Choose(computation, tuning);
  absl::flat_hash_map<const Instruction*, Instruction*> rotated;
  return Rewrite(computation, [&](Instruction& each, Rewriter& b) -> Instruction* {
    if (TakesRotatedOperand(each) && rotated.contains(each.operand(0))) {
      const int64_t rank = each.operand(0)->shape.rank();
      Dims reduced = Swapped(each.dimensions, rank);
      std::ranges::sort(reduced);
      Instruction* result =
          b.Reduce(rotated.at(each.operand(0)), each.operand(1), reduced, each.called[0]);
      return b.Transpose(result, SortingOrder(Swapped(OtherDims(rank, reduced), rank)));
    }
    if (!chosen[each.id]) return nullptr;
    const int64_t rank = each.shape.rank();
    const Dims sizes = Pick(each.shape.dims(), Swapped(Sequence(rank), rank));
    if (each.opcode == Opcode::kBroadcast) {
      const Dims positions = Swapped(each.dimensions, rank);
      const Dims order = SortingOrder(positions);
      rotated[&each] =
          b.Broadcast(b.Transpose(each.operand(0), order), sizes, Pick(positions, order));
      return nullptr;
    }
    Instruction::List operands;
    for (const Instruction* operand : each.operands) operands.push_back(rotated.at(operand));
    rotated[&each] = b.Clone(each, operands, Shape(each.type(), sizes));
    return nullptr;
  });
}

}  // namespace

absl::StatusOr<bool> RotateShortAxes(Module& module, const PassTuning& tuning) {
  bool changed = false;
  for (Computation* computation : ControlComputations(module))
    changed |= Rotate(*computation, tuning.rotation);
  return changed;
}

}  // namespace hlod
