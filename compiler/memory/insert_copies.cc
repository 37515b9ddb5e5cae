#include "compiler/memory/insert_copies.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/analysis/dataflow.h"
#include "compiler/analysis/locality.h"
#include "compiler/analysis/stage.h"
#include "compiler/base/status_macros.h"
#include "compiler/hlo/custom_calls.h"
#include "compiler/hlo/walk.h"
#include "compiler/memory/deep_copy.h"
#include "compiler/memory/result_slots.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

constexpr int32_t kNoSlot = -1;

// Values that follow each other in one buffer. Time is twice an instruction's id, so that a copy
// before it has a time of its own.
struct Chain {
  ValueId first = kNoValue;
  ValueId last = kNoValue;
  int64_t start = 0;
  int64_t end = -1;
  bool writable = true;
  bool pinned = false;  // A parameter's or a constant's buffer, which cannot become a slot.
  int32_t slot = kNoSlot;
};

struct Plan {
  // For each instruction, which leaves of its operands, all in a row, are copied before it.
  absl::flat_hash_map<const Instruction*, std::vector<bool>> before;

  // The result leaves to copy at the end, in order. One that stands twice goes through a temporary.
  std::vector<int32_t> at_end;
};

// What planning finds out about each value. No value is seen in two computations.
struct ValueState {
  int64_t last_use = -1;
  int32_t chain = -1;
};

class Planner {
 public:
  Planner(const Computation& computation, const Dataflow& dataflow,
          absl::Span<const ResultSlot> slots, bool is_loop_body, std::vector<ValueState>& values)
      : computation_(computation),
        dataflow_(dataflow),
        slots_(slots),
        is_loop_body_(is_loop_body),
        values_(values) {}

  Plan Run() && {
    for (const Instruction* each : Walk(computation_)) {
      for (ValueId id : dataflow_.ReadsOf(each)) values_[id].last_use = 2 * int64_t{each->id};
    }
    for (ValueId id : dataflow_.ValuesOf(computation_.root()))
      values_[id].last_use = 2 * computation_.size();
    for (const Instruction* each : computation_.Parameters()) Define(each);
    for (int32_t leaf = 0; leaf < std::ssize(slots_); ++leaf) {
      const ResultSlot& slot = slots_[leaf];
      if (slot.parameter == kNoValue) continue;
      ChainOf(slot.parameter).slot = leaf;
      ChainOf(slot.parameter).writable = !is_loop_body_ || slot.result != slot.parameter;
    }
    for (const Instruction* each : Walk(computation_)) {
      if (each->opcode != Opcode::kParameter && !OnlyForwards(*each)) Define(each);
    }
    FillSlots();
    return std::move(plan_);
  }

 private:
  Chain& ChainOf(ValueId id) { return chains_[values_[id].chain]; }
  void Extend(size_t chain, ValueId id, int64_t time);
  void Define(const Instruction* instruction);
  void MarkCopy(const Instruction* instruction, const Overwrite& overwrite,
                absl::Span<const ValueId> reads);
  bool FitsAfter(const Chain& earlier, const Chain& later) const;
  void FillSlots();
  void OrderFinalCopies(const std::vector<int32_t>& leaves);

  const Computation& computation_;
  const Dataflow& dataflow_;
  absl::Span<const ResultSlot> slots_;
  bool is_loop_body_;
  std::vector<ValueState>& values_;
  std::vector<Chain> chains_;
  Plan plan_;
};

void Planner::Extend(size_t chain, ValueId id, int64_t time) {
  values_[id].chain = static_cast<int32_t>(chain);
  chains_[chain].last = id;
  chains_[chain].end = values_[id].last_use < 0 ? time : values_[id].last_use;
}

void Planner::MarkCopy(const Instruction* instruction, const Overwrite& overwrite,
                       absl::Span<const ValueId> reads) {
  std::vector<bool>& copied = plan_.before[instruction];
  copied.resize(reads.size());
  int64_t position = dataflow_.value(overwrite.result).leaf;
  if (instruction->opcode == Opcode::kConditional) {
    for (size_t i = 1; i < reads.size(); ++i) copied[i] = copied[i] || reads[i] == overwrite.source;
    return;
  }
  if (IsLoopFusion(*instruction)) {
    position = AnalyzeStage(*instruction->called[0]).heroes[0]->operand(position)->number;
  } else if (instruction->opcode == Opcode::kCustomCall) {
    const std::vector<LeafAlias> aliases = AliasedLeavesOf(*instruction);
    position = std::ranges::find(aliases, position, &LeafAlias::result_leaf)->operand_leaf;
  }
  copied[position] = true;
}

void Planner::Define(const Instruction* instruction) {
  const int64_t time = 2 * int64_t{instruction->id};
  if (const std::vector<Overwrite> overwrites = dataflow_.OverwritesOf(instruction);
      !overwrites.empty()) {
    const std::vector<ValueId> reads = dataflow_.ReadsOf(instruction);
    absl::flat_hash_map<ValueId, int> readings;
    for (ValueId id : reads) ++readings[id];
    for (const Overwrite& overwrite : overwrites) {
      const ValueId source = overwrite.source;
      // Only one branch runs, so it may be passed to several.
      const bool alone = instruction->opcode == Opcode::kConditional || readings[source]-- == 1;
      if (alone && ChainOf(source).writable && values_[source].last_use == time) {
        Extend(values_[source].chain, overwrite.result, time);
        continue;
      }
      if (dataflow_.value(source).bytes > 0) MarkCopy(instruction, overwrite, reads);
      chains_.push_back({.start = time - 1});
      Extend(chains_.size() - 1, overwrite.result, time);
    }
  }
  const bool pinned =
      instruction->opcode == Opcode::kParameter || instruction->opcode == Opcode::kConstant;
  for (ValueId id : dataflow_.ValuesOf(instruction)) {
    if (values_[id].chain >= 0) continue;
    chains_.push_back({.first = id, .start = time, .writable = !pinned, .pinned = pinned});
    Extend(chains_.size() - 1, id, pinned ? -1 : time);
  }
}

bool Planner::FitsAfter(const Chain& earlier, const Chain& later) const {
  if (earlier.end != later.start || later.first == kNoValue) return earlier.end < later.start;
  const ValueInfo& made = dataflow_.value(later.first);
  bool reads = false;
  for (int64_t i = 0; i < made.instruction->operand_count(); ++i) {
    const Instruction* operand = made.instruction->operand(i);
    for (ValueId id : dataflow_.ValuesOf(operand)) {
      if (id != earlier.last) continue;
      if (!CanShareBuffer(*made.instruction, i, made.leaf)) return false;
      reads = true;
    }
  }
  return reads;
}

void Planner::FillSlots() {
  std::vector<int32_t> unfilled;
  for (int32_t leaf = 0; leaf < std::ssize(slots_); ++leaf) {
    const ResultSlot& slot = slots_[leaf];
    Chain& chain = ChainOf(slot.result);
    if (chain.slot == leaf || dataflow_.value(slot.result).bytes == 0) continue;
    if (chain.slot == kNoSlot && !chain.pinned &&
        (slot.parameter == kNoValue || FitsAfter(ChainOf(slot.parameter), chain))) {
      chain.slot = leaf;
    } else {
      unfilled.push_back(leaf);
    }
  }
  OrderFinalCopies(unfilled);
}

// The copies happen as if at once: none may fill a slot that another has yet to read. What is left
// when none can go is a cycle, which one temporary breaks.
void Planner::OrderFinalCopies(const std::vector<int32_t>& leaves) {
  std::vector<int32_t> source(slots_.size(), kNoSlot);
  std::vector<int32_t> readers(slots_.size());
  std::vector<bool> pending(slots_.size());
  for (int32_t leaf : leaves) {
    pending[leaf] = true;
    source[leaf] = ChainOf(slots_[leaf].result).slot;
    if (source[leaf] != kNoSlot) ++readers[source[leaf]];
  }
  auto release = [&](int32_t leaf) {
    const int32_t from = std::exchange(source[leaf], kNoSlot);
    if (from != kNoSlot) --readers[from];
    return from;
  };
  auto drain = [&](int32_t leaf) {
    while (leaf != kNoSlot && pending[leaf] && readers[leaf] == 0) {
      pending[leaf] = false;
      plan_.at_end.push_back(leaf);
      leaf = release(leaf);
    }
  };
  for (int32_t leaf : leaves) drain(leaf);
  for (int32_t leaf : leaves) {
    if (!pending[leaf]) continue;
    plan_.at_end.push_back(leaf);
    drain(release(leaf));
  }
}

// The branches of a conditional share one copy of a value.
absl::Status CopyOperands(Instruction& instruction, const std::vector<bool>& chosen,
                          absl::Span<const ValueId> reads, Builder& builder) {
  absl::flat_hash_map<ValueId, Instruction*> copies;
  int64_t first = 0;
  for (Instruction*& operand : instruction.operands) {
    const int64_t count = operand->shape.leaf_count();
    const std::vector<bool> own(chosen.begin() + first, chosen.begin() + first + count);
    if (instruction.opcode != Opcode::kConditional) {
      HLOD_ASSIGN_OR_RETURN(operand, DeepCopy(builder, operand, own));
    } else {
      std::vector<Instruction*> leaves = builder.Leaves(operand);
      for (int64_t i = 0; i < count; ++i) {
        if (!own[i]) continue;
        Instruction*& copy = copies[reads[first + i]];
        if (copy == nullptr) copy = builder.Unary(Opcode::kCopy, leaves[i]);
        leaves[i] = builder.Reshape(copy, leaves[i]->shape.dims());
      }
      operand = builder.FromLeaves(operand->shape, leaves);
    }
    first += count;
  }
  return absl::OkStatus();
}

absl::Status Apply(const Plan& plan, const Dataflow& dataflow, Computation& computation) {
  absl::flat_hash_map<const Instruction*, std::vector<ValueId>> reads;
  for (const auto& [instruction, chosen] : plan.before)
    reads[instruction] = dataflow.ReadsOf(instruction);
  absl::Status status;
  Rewrite(computation, [&](Instruction& each, Rewriter& builder) {
    if (const auto found = plan.before.find(&each); found != plan.before.end()) {
      status.Update(CopyOperands(each, found->second, reads.at(&each), builder));
    }
    return nullptr;
  });
  if (plan.at_end.empty()) return status;

  Builder builder(computation);
  builder.set_origin(computation.root()->origin);
  std::vector<Instruction*> leaves = builder.Leaves(computation.root());
  for (int32_t leaf : plan.at_end) leaves[leaf] = builder.Unary(Opcode::kCopy, leaves[leaf]);
  computation.set_root(builder.FromLeaves(computation.root()->shape, leaves));
  return status;
}

}  // namespace

absl::StatusOr<bool> InsertCopies(Module& module) {
  const Dataflow dataflow(module);
  ResolveDonations(module, dataflow);
  auto slots = FindResultSlots(module, dataflow);
  absl::flat_hash_set<const Computation*> loop_bodies;
  for (const Computation* computation : dataflow.computations()) {
    for (const Instruction* each : Walk(computation->callers_and_effects())) {
      if (each->opcode == Opcode::kWhile) loop_bodies.insert(each->called[0]);
    }
  }
  std::vector<ValueState> values(dataflow.value_count());
  bool changed = false;
  for (Computation* computation : dataflow.computations()) {
    const Plan plan = Planner(*computation, dataflow, slots[computation],
                              loop_bodies.contains(computation), values)
                          .Run();
    if (plan.before.empty() && plan.at_end.empty()) continue;
    HLOD_RETURN_IF_ERROR(Apply(plan, dataflow, *computation));
    changed = true;
  }
  return changed;
}

}  // namespace hlod
