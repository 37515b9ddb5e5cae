#include "compiler/rewrite/rewrite.h"

#include <algorithm>
#include <utility>

#include "compiler/hlo/walk.h"

namespace hlod {
namespace {

// A rule that builds what it matches again would otherwise recurse along a chain of instructions.
constexpr int kMaxRevisitDepth = 24;

void PrefetchAhead(const std::vector<std::unique_ptr<Instruction>>& all, size_t id) {
  if (id + kPrefetchDistance < all.size()) Prefetch(*all[id + kPrefetchDistance]);
}

}  // namespace

Instruction* Rewriter::Keep(std::unique_ptr<Instruction> instruction) {
  uses_.push_back(0);
  return computation().Add(std::move(instruction));
}

Instruction* Rewriter::Append(std::unique_ptr<Instruction> instruction) {
  if (revisit_ == Revisit::kYes && depth_ < kMaxRevisitDepth) {
    instruction->id = -1;
    ++depth_;
    Instruction* replacement = rule_(*instruction, *this);
    --depth_;
    if (replacement != nullptr) return replacement;
  }
  return Keep(std::move(instruction));
}

bool Rewriter::Run() {
  const int32_t root = computation().root()->id;
  std::vector<std::unique_ptr<Instruction>> old = computation().TakeInstructions();

  // Adding an instruction overwrites its id, so note the old ids of all inputs first.
  std::vector<int32_t> inputs;
  std::vector<int64_t> old_uses(old.size());
  ++old_uses[root];
  for (const auto& instruction : old) {
    PrefetchAhead(old, instruction->id);
    for (const Instruction* operand : instruction->operands) {
      inputs.push_back(operand->id);
      ++old_uses[operand->id];
    }
    for (const Instruction* before : instruction->control_predecessors) {
      inputs.push_back(before->id);
    }
  }

  bool changed = false;
  auto input = inputs.begin();
  values_.reserve(old.size());
  for (size_t id = 0; id < old.size(); ++id) {
    PrefetchAhead(old, id);
    Instruction& instruction = *old[id];
    for (Instruction*& operand : instruction.operands) operand = values_[*input++];
    for (Instruction*& before : instruction.control_predecessors) before = values_[*input++];
    set_origin(instruction.origin);
    set_pins(instruction.pinned);
    Instruction* replacement = rule_(instruction, *this);
    changed |= replacement != nullptr;
    values_.push_back(replacement != nullptr ? replacement : Keep(std::move(old[id])));
    uses_[values_.back()->id] += old_uses[id];
  }
  computation().set_root(values_[root]);
  return changed;
}

bool Rewrite(Computation& computation, Rule rule, Revisit revisit) {
  return Rewriter(computation, rule, revisit).Run();
}

bool Rewrite(Module& module, Rule rule, Revisit revisit) {
  bool changed = false;
  for (Computation* computation : module.PostOrder()) {
    changed |= Rewrite(*computation, rule, revisit);
  }
  return changed;
}

bool RewriteEach(Computation& computation, Opcode opcode, Rule rule) {
  return computation.Contains(opcode) &&
         Rewrite(computation, [&](Instruction& each, Rewriter& builder) {
           return each.opcode == opcode ? rule(each, builder) : nullptr;
         });
}

bool RewriteEach(Module& module, Opcode opcode, Rule rule) {
  bool changed = false;
  for (Computation* computation : module.PostOrder())
    changed |= RewriteEach(*computation, opcode, rule);
  return changed;
}

void Reorder(Computation& computation, absl::Span<Instruction* const> order) {
  std::vector<std::unique_ptr<Instruction>> old = computation.TakeInstructions();
  for (const Instruction* instruction : order) computation.Add(std::move(old[instruction->id]));
}

}  // namespace hlod
