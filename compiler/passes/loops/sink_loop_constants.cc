#include "compiler/passes/loops/sink_loop_constants.h"

#include <optional>
#include <vector>

#include "compiler/analysis/loop_analysis.h"
#include "compiler/passes/loops/loop_rewrite.h"
#include "compiler/passes/simplify/eliminate_dead_code.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

bool IsSinkableSource(const Instruction* value, int64_t max_elements) {
  return value->opcode == Opcode::kIota ||
         (value->opcode == Opcode::kConstant && value->shape.is_array() &&
          value->shape.element_count() <= max_elements);
}

// Which elements something reads, other than the body's root to pass them through.
std::vector<bool> FindReadElements(const Loop& loop) {
  std::vector<bool> read(loop.size());
  if (const auto element = StateElementOf(loop.condition().root())) read[*element] = true;
  for (const Computation* computation : loop.instruction().called) {
    for (const Instruction* user : computation->instructions()) {
      for (int64_t i = 0; i < user->operand_count(); ++i) {
        const std::optional<int64_t> element = StateElementOf(user->operand(i));
        if (element && (user != loop.body().root() || *element != i)) read[*element] = true;
      }
    }
  }
  return read;
}

bool Sink(Loop& loop, int64_t max_elements) {
  auto is_sinkable = [&](const Instruction* x) { return IsSinkableSource(x, max_elements); };
  std::vector<bool> sunk = PassedThroughElements(loop.instruction());
  const std::vector<bool> read = FindReadElements(loop);
  std::vector<Instruction*> sources;  // Of broadcasts, which the state carries in their place.
  std::vector<int64_t> source_elements(loop.size());
  bool any = false;
  for (int64_t i = 0; i < loop.size(); ++i) {
    const Instruction* value = loop.initial(i);
    const bool spreads = value->opcode == Opcode::kBroadcast;
    sunk[i] = sunk[i] && read[i] && (spreads || is_sinkable(value));
    any |= sunk[i];
    if (!sunk[i] || !spreads || is_sinkable(value->operand(0))) continue;
    source_elements[i] = loop.size() + std::ssize(sources);
    sources.push_back(value->operand(0));
  }
  if (!any) return false;
  if (!sources.empty()) loop.Widen(sources);
  sunk.resize(loop.size());

  for (Computation* computation : loop.instruction().called) {
    Rewrite(*computation, [&](Instruction& each, Rewriter& b) -> Instruction* {
      if (!StateElementOf(&each) || !sunk[each.number]) return nullptr;
      const Instruction& value = *loop.initial(each.number);
      if (value.opcode != Opcode::kBroadcast) return b.Clone(value, {});
      return b.Clone(value,
                     {is_sinkable(value.operand(0))
                          ? b.Clone(*value.operand(0), {})
                          : b.GetTupleElement(each.operand(0), source_elements[each.number])});
    });
  }

  // The elements are still passed through, so that no trip has to fill them.
  Builder body(loop.body());
  Instruction* parameter = loop.body().Parameters()[0];
  Instruction::List next = loop.body().root()->operands;
  for (int64_t i = 0; i < loop.size(); ++i) {
    if (sunk[i]) next[i] = body.GetTupleElement(parameter, i);
  }
  loop.body().set_root(body.Tuple(next));
  for (Computation* each : loop.instruction().called) RemoveDeadInstructions(*each, loop.effects());
  return true;
}

}  // namespace

absl::StatusOr<bool> SinkLoopConstants(Module& module, const PassTuning& tuning) {
  return RewriteLoops(module, LoopOrder::kOuterFirst,
                      [&](Loop& loop) { return Sink(loop, tuning.loops.max_sunk_elements); });
}

}  // namespace hlod
