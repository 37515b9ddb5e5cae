#include "compiler/passes/loops/prune_loop_state.h"

#include <optional>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/analysis/loop_analysis.h"
#include "compiler/passes/loops/loop_rewrite.h"
#include "compiler/passes/simplify/eliminate_dead_code.h"

namespace hlod {
namespace {

// For each element, the first that starts from the same value and moves by the same step.
std::vector<int64_t> FindEqualElements(const Loop& loop, const std::vector<bool>& passed) {
  absl::flat_hash_map<std::tuple<const Instruction*, int64_t>, int64_t> firsts;
  std::vector<int64_t> equals(loop.size());
  for (int64_t i = 0; i < loop.size(); ++i) {
    const std::optional<int64_t> step = passed[i] ? 0 : StepOf(loop.instruction(), i);
    equals[i] = step ? firsts.try_emplace({loop.initial(i), *step}, i).first->second : i;
  }
  return equals;
}

bool Prune(Loop& loop) {
  const std::vector<bool> passed = PassedThroughElements(loop.instruction());
  const std::vector<int64_t> equals = FindEqualElements(loop, passed);
  std::vector<bool> needed(loop.size());
  std::vector<const Instruction*> pending;  // Of the body.
  auto need = [&](int64_t element) {
    if (!needed[equals[element]]) pending.push_back(loop.next(equals[element]));
    needed[equals[element]] = true;
  };
  for (int64_t i = 0; i < loop.size(); ++i) {
    if (loop.IsReadAfter(i) && (!passed[i] || loop.initial(i)->shape.is_token())) need(i);
  }
  bool changed = RemoveDeadInstructions(loop.condition(), loop.effects());
  for (const Instruction* each : loop.condition().instructions()) {
    if (const std::optional<int64_t> element = StateElementOf(each)) need(*element);
  }
  for (const Instruction* each : loop.body().instructions()) {
    if (loop.effects().Has(*each)) pending.push_back(each);
  }
  std::vector<bool> visited(loop.body().size());
  while (!pending.empty()) {
    const Instruction* each = pending.back();
    pending.pop_back();
    if (visited[each->id]) continue;
    visited[each->id] = true;
    if (const std::optional<int64_t> element = StateElementOf(each)) need(*element);
    pending.insert(pending.end(), each->operands.begin(), each->operands.end());
    pending.insert(pending.end(), each->control_predecessors.begin(),
                   each->control_predecessors.end());
  }

  std::vector<int64_t> stand_ins(loop.size());
  for (int64_t i = 0; i < loop.size(); ++i) {
    stand_ins[i] = needed[equals[i]] ? equals[i] : Loop::kDropped;
    changed |= stand_ins[i] != i;
  }
  if (changed) loop.Narrow(stand_ins);
  return changed;
}

}  // namespace

// State that an inner loop drops may be dead in the outer one, and the other way round.
absl::StatusOr<bool> PruneLoopState(Module& module) {
  if (!RewriteLoops(module, LoopOrder::kInnerFirst, Prune)) return false;
  RewriteLoops(module, LoopOrder::kOuterFirst, Prune);
  return true;
}

}  // namespace hlod
