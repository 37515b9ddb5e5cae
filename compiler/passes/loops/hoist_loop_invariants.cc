#include "compiler/passes/loops/hoist_loop_invariants.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "compiler/analysis/loop_analysis.h"
#include "compiler/passes/loops/invariants.h"
#include "compiler/passes/loops/loop_rewrite.h"

namespace hlod {
namespace {

using enum Opcode;

using Tuning = PassTuning::Loops;

struct Invariance {
  bool worth_hoisting = false;
  int64_t stored_elements = 0;  // What a kernel would read from memory to have the value.
};

bool IsWorthHoisting(const Instruction& instruction, int64_t input_elements, const Tuning& tuning) {
  if (!instruction.shape.is_array()) return false;
  const int64_t elements = instruction.shape.element_count();
  switch (instruction.opcode) {
    case kBitcast:
    case kBroadcast:
    case kConstant:
    case kIota:
    case kReshape:
    case kSlice:
      return false;
    case kGetTupleElement:
      return instruction.operand(0)->opcode != kTuple;
    case kConcatenate:
    case kDynamicSlice:
    case kGather:
    case kPad:
    case kReverse:
    case kTranspose:
      return elements <= tuning.max_hoisted_growth * input_elements;
    default:
      return !IsElementwise(instruction.opcode) ||
             elements <= tuning.max_hoisted_growth * input_elements ||
             (IsCostly(instruction.opcode) && elements <= tuning.max_hoisted_costly_elements);
  }
}

// By instruction id, of the loop's body or condition.
std::vector<Invariance> WeighInvariants(const Loop& loop, const Computation& computation,
                                        const Tuning& tuning) {
  const std::vector<bool> invariant = FindInvariants(loop, computation);
  std::vector<Invariance> table(computation.size());
  for (const Instruction* each : computation.instructions()) {
    if (!invariant[each->id]) continue;
    Invariance& entry = table[each->id];
    const int64_t elements = each->shape.element_count();
    if (StateElementOf(each)) {
      entry.stored_elements = elements;
      continue;
    }
    int64_t inputs = 0;
    for (const Instruction* operand : each->operands) {
      inputs = std::min(inputs + table[operand->id].stored_elements, INT64_MAX / 8);
    }
    entry.worth_hoisting = IsWorthHoisting(*each, inputs, tuning);
    const bool stored = entry.worth_hoisting || each->opcode == kConstant;
    entry.stored_elements = stored ? elements : std::min(inputs, elements);
  }
  return table;
}

bool HoistFrom(Loop& loop, Computation& computation, const Tuning& tuning) {
  const std::vector<Invariance> table = WeighInvariants(loop, computation, tuning);
  if (std::ranges::none_of(table, &Invariance::worth_hoisting)) return false;

  // The hoisted values are those that the rest reads.
  std::vector<bool> inside(computation.size());
  std::vector<Instruction*> hoisted;
  inside[computation.root()->id] = true;
  for (Instruction* each : std::views::reverse(computation.instructions())) {
    if (!inside[each->id] && !loop.effects().Has(*each)) continue;
    if (table[each->id].worth_hoisting) {
      hoisted.push_back(each);
    } else {
      for (const Instruction* operand : each->operands) inside[operand->id] = true;
    }
  }
  MoveOutside(loop, computation, hoisted);
  return !hoisted.empty();
}

}  // namespace

absl::StatusOr<bool> HoistLoopInvariants(Module& module, const PassTuning& tuning) {
  return RewriteLoops(module, LoopOrder::kInnerFirst, [&](Loop& loop) {
    const bool from_body = HoistFrom(loop, loop.body(), tuning.loops);
    return HoistFrom(loop, loop.condition(), tuning.loops) || from_body;
  });
}

}  // namespace hlod
