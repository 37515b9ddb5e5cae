#include "compiler/passes/loops/loop_rewrite.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "compiler/analysis/loop_analysis.h"
#include "compiler/analysis/shared_computations.h"
#include "compiler/passes/simplify/eliminate_dead_code.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

Instruction* ForwardTupleElement(Instruction& instruction, Rewriter& /*builder*/) {
  if (instruction.opcode != Opcode::kGetTupleElement) return nullptr;
  const Instruction* tuple = instruction.operand(0);
  return tuple->opcode == Opcode::kTuple ? tuple->operand(instruction.number) : nullptr;
}

bool ReadsStateByElement(const Computation& computation) {
  return std::ranges::all_of(computation.instructions(), [](const Instruction* each) {
    return each->opcode == Opcode::kGetTupleElement ||
           std::ranges::count(each->operands, Opcode::kParameter, &Instruction::opcode) == 0;
  });
}

bool IsFlat(const Instruction& loop) {
  return loop.called[0]->root()->opcode == Opcode::kTuple &&
         std::ranges::none_of(loop.shape.elements(), &Shape::is_tuple) &&
         std::ranges::all_of(loop.called, [](auto* each) { return ReadsStateByElement(*each); });
}

bool IsLoop(const Instruction* instruction) { return instruction->opcode == Opcode::kWhile; }

// For each loop, by id, which leaves of its value are read.
absl::flat_hash_map<int32_t, std::vector<bool>> FindReadLeaves(const Computation& computation) {
  absl::flat_hash_map<int32_t, std::vector<bool>> read;
  for (const Instruction* user : computation.instructions()) {
    if (IsLoop(user)) read[user->id].assign(user->shape.leaf_count(), user == computation.root());
    for (const Instruction* loop : user->operands) {
      if (!IsLoop(loop)) continue;
      const bool reads_part = user->opcode == Opcode::kGetTupleElement;
      std::fill_n(
          read[loop->id].begin() + (reads_part ? loop->shape.first_leaf_of(user->number) : 0),
          (reads_part ? user : loop)->shape.leaf_count(), true);
    }
  }
  return read;
}

}  // namespace

Loop::Loop(Instruction& loop, Builder& outside, const SideEffects& effects)
    : loop_(loop),
      outside_(outside),
      effects_(effects),
      original_shape_(loop.shape),
      read_after_(loop.shape.leaf_count(), true),
      result_elements_(loop.shape.leaf_count()),
      result_values_(loop.shape.leaf_count()) {
  std::iota(result_elements_.begin(), result_elements_.end(), 0);
  if (!IsFlat(loop)) {
    Flatten();
  } else if (loop.operand(0)->opcode != Opcode::kTuple) {
    loop.operands[0] = outside.Tuple(outside.Leaves(loop.operand(0)));
    changed_ = true;
  }
}

void Loop::Flatten() {
  const Shape flat = Shape::Tuple(original_shape_.Leaves());
  for (Computation* computation : loop_.called) {
    Rewrite(*computation, [&](Instruction& each, Rewriter& b) {
      if (each.opcode != Opcode::kParameter) return ForwardTupleElement(each, b);
      return b.FromLeaves(original_shape_, b.Leaves(b.Parameter(0, flat)));
    });
  }
  SetState(outside_.Leaves(loop_.operand(0)), Builder(body()).Leaves(body().root()));
}

void Loop::SetState(absl::Span<Instruction* const> initial, absl::Span<Instruction* const> next) {
  body().set_root(Builder(body()).Tuple(next));
  loop_.operands[0] = outside_.Tuple(initial);
  loop_.shape = loop_.operand(0)->shape;
  read_after_.resize(initial.size());
  for (Computation* computation : loop_.called) {
    computation->Parameters()[0]->shape = loop_.shape;
    RemoveDeadInstructions(*computation, effects_);
  }
  changed_ = true;
}

Instruction::List Loop::Widen(absl::Span<Instruction* const> values) {
  Instruction::List initial = loop_.operand(0)->operands;
  Instruction::List next = body().root()->operands;
  Instruction* parameter = body().Parameters()[0];
  for (Instruction* value : values) {
    Instruction read(Opcode::kGetTupleElement, value->shape, {parameter});
    read.number = std::ssize(initial);
    next.push_back(body().Add(std::move(read)));
    initial.push_back(value);
  }
  SetState(initial, next);
  return {next.end() - std::ssize(values), next.end()};
}

void Loop::Narrow(absl::Span<const int64_t> stand_ins) {
  std::vector<int64_t> numbers(size(), kDropped);
  std::vector<Instruction*> kept_initial;
  std::vector<Instruction*> kept_next;
  for (int64_t i = 0; i < size(); ++i) {
    if (stand_ins[i] != i) continue;
    numbers[i] = std::ssize(kept_initial);
    kept_initial.push_back(initial(i));
    kept_next.push_back(next(i));
  }
  std::vector<bool> read_after(kept_initial.size());
  for (int64_t i = 0; i < size(); ++i) {
    if (stand_ins[i] == kDropped) continue;
    numbers[i] = numbers[stand_ins[i]];
    if (read_after_[i]) read_after[numbers[i]] = true;
  }
  read_after_ = std::move(read_after);
  for (size_t leaf = 0; leaf < result_elements_.size(); ++leaf) {
    int64_t& element = result_elements_[leaf];
    if (element == kDropped) continue;
    result_values_[leaf] = initial(element);
    element = numbers[element];
  }
  for (const Computation* computation : loop_.called) {
    for (Instruction* each : computation->instructions()) {
      if (StateElementOf(each)) each->number = numbers[each->number];
    }
  }
  SetState(kept_initial, kept_next);
}

void Loop::Remove(bool makes_one_trip) {
  if (effects_.Has(condition())) outside_.Inline(condition(), loop_.operands);
  if (makes_one_trip) loop_.operands[0] = outside_.Inline(body(), loop_.operands);
  changed_ = removed_ = true;
}

Instruction* Loop::Finish() {
  // A token is not forwarded: what follows it must wait for the loop.
  std::vector<bool> forwarded = PassedThroughElements(loop_);
  for (int64_t i = 0; i < size(); ++i) {
    if (initial(i)->shape.is_token()) forwarded[i] = false;
    changed_ |= forwarded[i] && read_after_[i];
  }
  if (!changed_) return nullptr;
  Instruction* last = removed_ ? loop_.operand(0) : outside_.Add(loop_);
  for (size_t leaf = 0; leaf < result_elements_.size(); ++leaf) {
    const int64_t element = result_elements_[leaf];
    if (element == kDropped) continue;
    if (const auto made = last_values_.find(element); made != last_values_.end()) {
      result_values_[leaf] = made->second(last);
    } else {
      result_values_[leaf] =
          forwarded[element] ? initial(element) : outside_.GetTupleElement(last, element);
    }
  }
  return outside_.FromLeaves(original_shape_, result_values_);
}

// Applies a rule to the loops of one computation after another.
class LoopRewriter {
 public:
  LoopRewriter(const Module& module, absl::Span<Computation* const> post_order,
               absl::FunctionRef<bool(Loop&)> rule)
      : effects_(module), shared_(SharedComputations(post_order)), rule_(rule) {}

  bool Run(Computation& computation) const {
    auto read = FindReadLeaves(computation);
    const bool changed = Rewrite(computation, [&](Instruction& each, Rewriter& b) {
      if (!IsLoop(&each)) return ForwardTupleElement(each, b);
      const bool owns = !shared_.contains(each.called[0]) && !shared_.contains(each.called[1]);
      return owns ? RewriteOne(each, b, std::move(read[each.id])) : nullptr;
    });
    if (changed) ForwardTupleElements(computation, effects_);
    return changed;
  }

 private:
  Instruction* RewriteOne(Instruction& instruction, Builder& b, std::vector<bool> read) const {
    Loop loop(instruction, b, effects_);
    loop.read_after_ = std::move(read);
    if (rule_(loop)) loop.changed_ = true;
    return loop.Finish();
  }

  const SideEffects effects_;
  const absl::flat_hash_set<const Computation*> shared_;
  absl::FunctionRef<bool(Loop&)> rule_;
};

bool RewriteLoops(Module& module, LoopOrder order, absl::FunctionRef<bool(Loop&)> rule) {
  const std::vector<Computation*> post_order = module.PostOrder();
  std::vector<Computation*> hosts;
  for (Computation* computation : post_order) {
    if (std::ranges::any_of(computation->instructions(), IsLoop)) hosts.push_back(computation);
  }
  if (hosts.empty()) return false;
  if (order == LoopOrder::kOuterFirst) std::ranges::reverse(hosts);
  const LoopRewriter rewriter(module, post_order, rule);
  bool changed = false;
  for (Computation* host : hosts) changed |= rewriter.Run(*host);
  return changed;
}

bool RewriteLoopsIfAny(Opcode opcode, Module& module, absl::FunctionRef<bool(Loop&)> rule) {
  auto has_one = [&](const Computation* each) { return each->Contains(opcode); };
  return std::ranges::any_of(module.PostOrder(), has_one) &&
         RewriteLoops(module, LoopOrder::kInnerFirst, rule);
}

void ForwardTupleElements(Computation& computation, const SideEffects& effects) {
  Rewrite(computation, ForwardTupleElement);
  RemoveDeadInstructions(computation, effects);
}

}  // namespace hlod
