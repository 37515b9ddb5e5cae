#include "compiler/passes/loops/invariants.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>

#include "compiler/analysis/loop_analysis.h"
#include "compiler/passes/simplify/eliminate_dead_code.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

std::vector<Instruction*> BuildOutside(Loop& loop, const Computation& computation,
                                       absl::Span<Instruction* const> values) {
  std::vector<bool> needed(computation.size());
  for (const Instruction* each : values) needed[each->id] = true;
  for (const Instruction* each : std::views::reverse(computation.instructions())) {
    if (!needed[each->id] || StateElementOf(each)) continue;
    for (const Instruction* operand : each->operands) needed[operand->id] = true;
  }
  std::vector<Instruction*> clones(computation.size());
  for (const Instruction* each : computation.instructions()) {
    if (!needed[each->id]) continue;
    Instruction::List operands;
    for (const Instruction* operand : each->operands) operands.push_back(clones[operand->id]);
    clones[each->id] =
        StateElementOf(each) ? loop.initial(each->number) : loop.outside().Clone(*each, operands);
  }
  std::vector<Instruction*> built;
  for (const Instruction* each : values) built.push_back(clones[each->id]);
  return built;
}

}  // namespace

std::vector<bool> FindInvariants(const Loop& loop, const Computation& computation) {
  const std::vector<bool> passed = PassedThroughElements(loop.instruction());
  std::vector<bool> invariant(computation.size());
  auto is_invariant = [&](const Instruction* x) -> bool { return invariant[x->id]; };
  for (const Instruction* each : computation.instructions()) {
    if (const std::optional<int64_t> element = StateElementOf(each)) {
      invariant[each->id] = passed[*element];
      continue;
    }
    // A loop that is hoisted from where it would never have run might not end.
    invariant[each->id] = each->opcode != Opcode::kParameter &&
                          each->opcode != Opcode::kOptBarrier &&
                          std::ranges::all_of(each->operands, is_invariant) &&
                          !loop.effects().Has(*each) && !IsControlFlow(*each);
  }
  return invariant;
}

void MoveOutside(Loop& loop, Computation& computation, absl::Span<Instruction* const> values) {
  if (values.empty()) return;
  int64_t element = loop.size();
  loop.Widen(BuildOutside(loop, computation, values));

  Instruction* parameter = computation.Parameters()[0];
  for (Instruction* value : values) {
    Instruction read(Opcode::kGetTupleElement, value->shape, {parameter});
    read.number = element++;
    read.id = value->id;
    read.origin = value->origin;
    *value = std::move(read);
  }
  // The parameter must come before its new readers.
  std::vector<Instruction*> order = computation.instructions();
  std::rotate(order.begin(), order.begin() + parameter->id, order.begin() + parameter->id + 1);
  Reorder(computation, order);
  RemoveDeadInstructions(computation, loop.effects());
}

}  // namespace hlod
