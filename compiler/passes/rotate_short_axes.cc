#include "compiler/passes/rotate_short_axes.h"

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

constexpr int64_t kMinElements = 4096;

bool HasShortLastAxis(const Shape& shape) {
  if (!shape.is_array() || shape.rank() < 3 || shape.element_count() < kMinElements) return false;
  const int64_t last = shape.dims().back();
  return last > 1 && last <= kMaxUnrolledTerms && shape.dim(shape.rank() - 2) >= 16;
}

// Which instructions to rotate: those that stem from broadcasts alone, and end in reductions alone.
std::vector<bool> Choose(const Computation& computation) {
  std::vector<bool> chosen(computation.size());
  for (const Instruction* each : computation.instructions()) {
    if (!HasShortLastAxis(each->shape)) continue;
    chosen[each->id] =
        each->opcode == Opcode::kBroadcast
            ? 8 * each->operand(0)->shape.element_count() <= each->shape.element_count()
            : IsElementwise(each->opcode) &&
                  std::ranges::all_of(each->operands, [&](auto* x) { return chosen[x->id]; });
  }
  // A value that is needed as it is takes all that it touches along, so that none is computed
  // twice.
  std::vector<std::vector<int32_t>> neighbours(computation.size());
  std::vector<int32_t> pending = {computation.root()->id};
  for (const Instruction* each : computation.instructions()) {
    for (const Instruction* operand : each->operands) {
      if (!chosen[operand->id] || operand->opcode == Opcode::kBroadcast) continue;
      if (chosen[each->id]) {
        neighbours[each->id].push_back(operand->id);
        neighbours[operand->id].push_back(each->id);
      } else if (each->opcode != Opcode::kReduce || !AsCommutativeReducer(*each->called[0])) {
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

bool Rotate(Computation& computation) {
  if (std::ranges::none_of(computation.instructions(), HasShortLastAxis, &Instruction::shape))
    return false;
  const std::vector<bool> chosen = Choose(computation);
  absl::flat_hash_map<const Instruction*, Instruction*> rotated;
  return Rewrite(computation, [&](Instruction& each, Rewriter& b) -> Instruction* {
    if (each.opcode == Opcode::kReduce && each.shape.is_array() &&
        rotated.contains(each.operand(0))) {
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

absl::StatusOr<bool> RotateShortAxes(Module& module) {
  bool changed = false;
  for (Computation* computation : ControlComputations(module)) changed |= Rotate(*computation);
  return changed;
}

}  // namespace hlod
