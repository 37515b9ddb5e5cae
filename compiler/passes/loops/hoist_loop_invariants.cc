#include "compiler/passes/loops/hoist_loop_invariants.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <vector>

#include "compiler/analysis/loop_analysis.h"
#include "compiler/passes/loops/loop_rewrite.h"
#include "compiler/passes/simplify/eliminate_dead_code.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

using enum Opcode;

using Tuning = PassTuning::Loops;

struct Invariance {
  bool invariant = false;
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
std::vector<Invariance> FindInvariants(const Loop& loop, const Computation& computation,
                                       const Tuning& tuning) {
  const std::vector<bool> passed = PassedThroughElements(loop.instruction());
  std::vector<Invariance> table(computation.size());
  for (const Instruction* each : computation.instructions()) {
    Invariance& entry = table[each->id];
    const int64_t elements = each->shape.element_count();
    if (const std::optional<int64_t> element = StateElementOf(each)) {
      entry = {.invariant = passed[*element], .stored_elements = elements};
      continue;
    }
    entry.invariant = each->opcode != kParameter && each->opcode != kOptBarrier &&
                      std::ranges::all_of(each->operands, [&](const Instruction* operand) {
                        return table[operand->id].invariant;
                      });
    // A loop that is hoisted from where it would never have run might not end.
    entry.invariant = entry.invariant && !loop.effects().Has(*each) && !IsControlFlow(*each);
    if (!entry.invariant) continue;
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
  const std::vector<Invariance> table = FindInvariants(loop, computation, tuning);
  if (std::ranges::none_of(table, &Invariance::worth_hoisting)) return false;

  // The hoisted values are those that the rest reads. What they are made from is built outside too.
  std::vector<bool> inside(computation.size());
  std::vector<bool> outside(computation.size());
  std::vector<Instruction*> hoisted;
  inside[computation.root()->id] = true;
  for (Instruction* each : std::views::reverse(computation.instructions())) {
    bool stays = inside[each->id] || loop.effects().Has(*each);
    if (stays && table[each->id].worth_hoisting) {
      hoisted.push_back(each);
      outside[each->id] = true;
      stays = false;
    }
    for (const Instruction* operand : each->operands) {
      if (stays) inside[operand->id] = true;
      if (outside[each->id] && !StateElementOf(each)) outside[operand->id] = true;
    }
  }
  if (hoisted.empty()) return false;

  std::vector<Instruction*> clones(computation.size());
  for (const Instruction* each : computation.instructions()) {
    if (!outside[each->id]) continue;
    Instruction::List operands;
    for (const Instruction* operand : each->operands) operands.push_back(clones[operand->id]);
    clones[each->id] =
        StateElementOf(each) ? loop.initial(each->number) : loop.outside().Clone(*each, operands);
  }
  std::vector<Instruction*> values;
  for (const Instruction* each : hoisted) values.push_back(clones[each->id]);
  const int64_t first = loop.size();
  loop.Widen(values);

  // Each becomes a read of its new element, so the parameter must come before them all.
  Instruction* parameter = computation.Parameters()[0];
  for (int64_t i = 0; i < std::ssize(hoisted); ++i) {
    Instruction read(kGetTupleElement, hoisted[i]->shape, {parameter});
    read.number = first + i;
    read.id = hoisted[i]->id;
    read.origin = hoisted[i]->origin;
    *hoisted[i] = std::move(read);
  }
  std::vector<Instruction*> order = computation.instructions();
  std::rotate(order.begin(), order.begin() + parameter->id, order.begin() + parameter->id + 1);
  Reorder(computation, order);
  RemoveDeadInstructions(computation, loop.effects());
  return true;
}

}  // namespace

absl::StatusOr<bool> HoistLoopInvariants(Module& module, const PassTuning& tuning) {
  return RewriteLoops(module, LoopOrder::kInnerFirst, [&](Loop& loop) {
    const bool from_body = HoistFrom(loop, loop.body(), tuning.loops);
    return HoistFrom(loop, loop.condition(), tuning.loops) || from_body;
  });
}

}  // namespace hlod
