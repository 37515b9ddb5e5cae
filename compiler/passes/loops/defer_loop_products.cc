#include "compiler/passes/loops/defer_loop_products.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "compiler/analysis/loop_analysis.h"
#include "compiler/analysis/use_table.h"
#include "compiler/passes/loops/loop_rewrite.h"

namespace hlod {
namespace {

using Tuning = PassTuning::Loops;

// next = total + transpose(dot(a, b)), where nothing else reads any of those steps.
struct Accumulation {
  int64_t element;
  Instruction* total;
  const Instruction* dot;
  Dims permutation;
};

// How many instructions of the body and the condition read each element of the state.
std::vector<int64_t> CountReads(const Loop& loop) {
  std::vector<int64_t> reads(loop.size());
  for (const Computation* computation : loop.instruction().called) {
    for (const Instruction* each : computation->instructions()) {
      if (const std::optional<int64_t> element = StateElementOf(each)) ++reads[*element];
    }
  }
  return reads;
}

bool IsWorthDeferring(const Instruction& dot, const Tuning& tuning) {
  const int64_t factors =
      dot.operand(0)->shape.element_count() + dot.operand(1)->shape.element_count();
  return (dot.type() == ElementType::kF32 || dot.type() == ElementType::kF64) && factors > 0 &&
         dot.shape.element_count() >= tuning.min_deferred_elements &&
         dot.shape.element_count() >= factors * tuning.min_total_over_factors;
}

std::vector<Accumulation> FindAccumulations(const Loop& loop, int64_t trips, const Tuning& tuning) {
  const UseTable uses(loop.body());
  const std::vector<int64_t> reads = CountReads(loop);
  std::vector<int64_t> handed_on(loop.body().size());
  for (const Instruction* next : loop.body().root()->operands) ++handed_on[next->id];
  auto has_one_user = [&](const Instruction* x) { return uses.UsersOf(x).size() == 1; };

  std::vector<Accumulation> found;
  int64_t room = tuning.max_stacked_bytes / trips;
  for (int64_t element = 0; element < loop.size(); ++element) {
    const Instruction* sum = loop.next(element);
    if (sum->opcode != Opcode::kAdd || sum->pinned || !has_one_user(sum) || handed_on[sum->id] > 1)
      continue;
    const int64_t side = StateElementOf(sum->operand(0)) == element ? 0 : 1;
    Instruction* total = sum->operand(side);
    const Instruction* term = sum->operand(1 - side);
    const Instruction* dot = term->opcode == Opcode::kTranspose ? term->operand(0) : term;
    if (StateElementOf(total) != element || reads[element] > 1 || !has_one_user(total) ||
        dot->opcode != Opcode::kDot || !has_one_user(term) || !has_one_user(dot) ||
        !IsWorthDeferring(*dot, tuning)) {
      continue;
    }
    const int64_t bytes = dot->operand(0)->shape.byte_size() + dot->operand(1)->shape.byte_size();
    if (bytes > room) continue;
    room -= bytes;
    found.push_back(
        {element, total, dot, term == dot ? Sequence(dot->shape.rank()) : term->dimensions});
  }
  return found;
}

// The dot's operation on operands with one more leading dimension, which it contracts.
Instruction OnStacks(Instruction dot) {
  DotDims& dims = dot.mutable_attributes().dot;
  for (Dims* list :
       {&dims.lhs_batch, &dims.rhs_batch, &dims.lhs_contracting, &dims.rhs_contracting}) {
    for (int64_t& dim : *list) ++dim;
  }
  dims.lhs_contracting = Join({0}, dims.lhs_contracting);
  dims.rhs_contracting = Join({0}, dims.rhs_contracting);
  return dot;
}

bool Defer(Loop& loop, const Tuning& tuning) {
  if (!loop.body().Contains(Opcode::kDot)) return false;
  const int64_t trips = TripCount(loop.instruction()).value_or(0);
  if (trips < tuning.min_deferred_iterations) return false;
  const std::vector<Accumulation> found = FindAccumulations(loop, trips, tuning);
  if (found.empty()) return false;

  // The state gains a count of the trips, and then two stacks for each product.
  Builder& outside = loop.outside();
  Instruction::List added = {outside.Int(ElementType::kS32, 0)};
  for (const Accumulation& each : found) {
    for (const Instruction* factor : each.dot->operands) {
      added.push_back(
          outside.Broadcast(outside.Int(factor->type(), 0), Join({trips}, factor->shape.dims())));
    }
  }
  int64_t element = loop.size();
  Instruction* trip = loop.Widen(added)[0];
  const Instruction::List initial = loop.instruction().operand(0)->operands;
  Instruction::List next = loop.body().root()->operands;

  Builder inside(loop.body());
  Instruction* zero = inside.Int(ElementType::kS32, 0);
  next[element++] = inside.Binary(Opcode::kAdd, trip, inside.Int(ElementType::kS32, 1));
  for (const Accumulation& each : found) {
    const int64_t first_stack = element;
    inside.set_origin(each.dot->origin);
    for (Instruction* factor : each.dot->operands) {
      const Dims& sizes = factor->shape.dims();
      Instruction::List starts(sizes.size() + 1, zero);
      starts[0] = trip;
      Instruction*& stack = next[element++];
      stack = inside.DynamicUpdateSlice(stack, inside.Reshape(factor, Join({1}, sizes)), starts);
    }
    next[each.element] = each.total;
    loop.SetLastValue(each.element, [&outside, first_stack, start = initial[each.element],
                                     dot = OnStacks(*each.dot),
                                     permutation = each.permutation](Instruction* state) {
      Instruction* product = outside.Clone(dot, {outside.GetTupleElement(state, first_stack),
                                                 outside.GetTupleElement(state, first_stack + 1)});
      return outside.Binary(Opcode::kAdd, start, outside.Transpose(product, permutation));
    });
  }
  loop.SetState(initial, next);
  return true;
}

}  // namespace

absl::StatusOr<bool> DeferLoopProducts(Module& module, const PassTuning& tuning) {
  return RewriteLoopsIfAny(Opcode::kDot, module,
                           [&](Loop& loop) { return Defer(loop, tuning.loops); });
}

}  // namespace hlod
