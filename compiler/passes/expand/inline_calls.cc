#include "compiler/passes/expand/inline_calls.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "compiler/analysis/call_graph.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

constexpr int64_t kMaxInlinedInstructions = 8'000'000;

bool IsCall(const Instruction& instruction) {
  return instruction.opcode == Opcode::kCall || instruction.opcode == Opcode::kFusion;
}

// Calls that nest can double the size at each level.
bool FitsWhenInlined(const Module& module) {
  absl::flat_hash_map<const Computation*, int64_t> sizes;
  for (const Computation* computation : module.PostOrder()) {
    int64_t size = computation->size();
    for (const Instruction* instruction : computation->callers_and_effects()) {
      for (const Computation* callee : instruction->called) size += sizes[callee];
    }
    if (size > kMaxInlinedInstructions) return false;
    sizes[computation] = size;
  }
  return true;
}

bool UnshareControlFlow(Module& module) {
  absl::flat_hash_map<const Computation*, int64_t> callers;
  std::vector<Computation*> pending = module.PostOrder();
  auto count_calls = [&](const Computation& caller) {
    for (const Instruction* instruction : caller.callers_and_effects()) {
      for (const Computation* callee : instruction->called) ++callers[callee];
    }
  };
  for (const Computation* computation : pending) count_calls(*computation);

  bool changed = false;
  while (!pending.empty()) {
    const Computation* caller = pending.back();
    pending.pop_back();
    for (Instruction* instruction : caller->callers_and_effects()) {
      if (!IsControlFlow(*instruction)) continue;
      for (Computation*& callee : instruction->called) {
        if (callers[callee] <= 1) continue;
        --callers[callee];
        callee = module.AddCopyOf(*callee);
        count_calls(*callee);
        pending.push_back(callee);
        changed = true;
      }
    }
  }
  return changed;
}

}  // namespace

absl::StatusOr<bool> InlineCalls(Module& module) {
  if (!FitsWhenInlined(module)) {
    return absl::ResourceExhaustedError(absl::StrCat("with its calls inlined, the module has over ",
                                                     kMaxInlinedInstructions, " instructions"));
  }
  bool changed = false;
  changed |= Rewrite(module, [&](Instruction& instruction, Rewriter& builder) -> Instruction* {
    changed |= !instruction.control_predecessors.empty();
    instruction.control_predecessors.clear();
    if (!IsCall(instruction)) return nullptr;
    return builder.Inline(*instruction.called[0], instruction.operands);
  });
  changed |= UnshareControlFlow(module);
  module.RemoveUnusedComputations();
  return changed;
}

}  // namespace hlod
