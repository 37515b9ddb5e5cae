#include "compiler/passes/loops/stacks.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "compiler/analysis/loop_analysis.h"
#include "compiler/hlo/custom_calls.h"
#include "compiler/passes/loops/invariants.h"
#include "compiler/passes/loops/loop_rewrite.h"
#include "compiler/rewrite/patterns.h"

namespace hlod {
namespace {

using enum Opcode;

bool IsView(const Instruction* x) { return x->opcode == kReshape || x->opcode == kBroadcast; }

Instruction* RowOf(const Loop& loop, int64_t stack) { return loop.next(stack)->operand(1); }

// Makes each row a view of a constant or of the state. The loop then uses the very values that are
// stacked, which a second copy of their arithmetic would not ensure.
void MoveRowsOutside(Loop& loop, absl::Span<const int64_t> stacks) {
  std::vector<Instruction*> sources;
  absl::flat_hash_set<const Instruction*> seen;
  for (const int64_t stack : stacks) {
    Instruction* source = RowOf(loop, stack);
    while (IsView(source)) source = source->operand(0);
    if (source->opcode != kConstant && !StateElementOf(source) && seen.insert(source).second)
      sources.push_back(source);
  }
  MoveOutside(loop, loop.body(), sources);
}

Instruction* RowOutside(const Loop& loop, int64_t stack) {
  std::vector<const Instruction*> views = {RowOf(loop, stack)};
  while (IsView(views.back())) views.push_back(views.back()->operand(0));
  Builder& b = loop.outside();
  const Instruction* source = views.back();
  Instruction* row = StateElementOf(source) ? loop.initial(source->number) : b.Clone(*source, {});
  for (views.pop_back(); !views.empty(); views.pop_back()) row = b.Clone(*views.back(), {row});
  return row;
}

bool BroadcastInvariantRows(Loop& loop) {
  std::vector<int64_t> stacks = FindStacks(loop);
  if (stacks.empty()) return false;
  const std::vector<bool> invariant = FindInvariants(loop, loop.body());
  std::erase_if(stacks, [&](int64_t stack) { return !invariant[RowOf(loop, stack)->id]; });
  if (stacks.empty()) return false;
  MoveRowsOutside(loop, stacks);

  // The broadcast becomes the element's first value, which the loop passes through.
  Instruction::List initial = loop.instruction().operand(0)->operands;
  Instruction::List next = loop.body().root()->operands;
  Builder& b = loop.outside();
  for (const int64_t stack : stacks) {
    const Dims& sizes = next[stack]->shape.dims();
    Instruction* row = b.Reshape(RowOutside(loop, stack), DimSpan(sizes).subspan(1));
    initial[stack] = b.Broadcast(row, sizes, OtherDims(std::ssize(sizes), {0}));
    next[stack] = next[stack]->operand(0);
  }
  loop.SetState(initial, next);
  return true;
}

bool LeaveUnfilled(Loop& loop, int64_t min_bytes) {
  std::vector<int64_t> stacks = FindStacks(loop);
  std::erase_if(stacks, [&](int64_t stack) {
    return loop.initial(stack)->shape.byte_size() < min_bytes || IsAllocation(*loop.initial(stack));
  });
  if (stacks.empty()) return false;
  Instruction::List initial = loop.instruction().operand(0)->operands;
  for (const int64_t stack : stacks)
    initial[stack] = loop.outside().Add(Allocation(initial[stack]->shape));
  loop.SetState(initial, Instruction::List(loop.body().root()->operands));
  return true;
}

}  // namespace

std::vector<int64_t> FindStacks(const Loop& loop) {
  if (!loop.body().Contains(kDynamicUpdateSlice)) return {};
  const int64_t trips = TripCount(loop.instruction()).value_or(0);
  if (trips == 0) return {};

  std::vector<int64_t> reads(loop.size());
  std::vector<int64_t> uses(loop.body().size());
  for (const Computation* computation : loop.instruction().called) {
    for (const Instruction* user : computation->instructions()) {
      for (const Instruction* operand : user->operands) {
        if (const std::optional<int64_t> element = StateElementOf(operand)) ++reads[*element];
        if (computation == &loop.body()) ++uses[operand->id];
      }
    }
  }
  std::vector<int64_t> stacks;
  for (int64_t element = 0; element < loop.size(); ++element) {
    const Instruction* update = loop.next(element);
    if (update->opcode != kDynamicUpdateSlice || update->shape.rank() == 0 ||
        StateElementOf(update->operand(0)) != element || reads[element] > 1 ||
        uses[update->id] > 1) {
      continue;
    }
    // A whole row has no room to move along the other dimensions.
    Dims row = update->shape.dims();
    row[0] = 1;
    if (update->shape.dim(0) == trips && update->operand(1)->shape.dims() == row &&
        CountsIterations(loop.instruction(), trips, update->operand(2))) {
      stacks.push_back(element);
    }
  }
  return stacks;
}

absl::StatusOr<bool> BroadcastInvariantStacks(Module& module) {
  return RewriteLoopsIfAny(kDynamicUpdateSlice, module, BroadcastInvariantRows);
}

absl::StatusOr<bool> AllocateStacks(Module& module, const PassTuning& tuning) {
  return RewriteLoopsIfAny(kDynamicUpdateSlice, module, [&](Loop& loop) {
    return LeaveUnfilled(loop, tuning.loops.min_unfilled_bytes);
  });
}

}  // namespace hlod
