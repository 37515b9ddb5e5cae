#include "compiler/analysis/call_graph.h"

#include <algorithm>

#include "compiler/hlo/annotations.h"

namespace hlod {

std::vector<Computation*> ControlComputations(const Module& module) {
  std::vector<Computation*> order = module.PostOrder();
  absl::flat_hash_set<const Computation*> control = {module.entry()};
  for (auto caller = order.rbegin(); caller != order.rend(); ++caller) {
    if (!control.contains(*caller)) continue;
    for (const Instruction* each : (*caller)->instructions()) {
      if (IsControlFlow(*each)) control.insert(each->called.begin(), each->called.end());
    }
  }
  std::erase_if(order, [&](const Computation* c) { return !control.contains(c); });
  return order;
}

SideEffects::SideEffects(const Module& module) {
  for (const Computation* computation : module.PostOrder()) {
    if (std::ranges::any_of(computation->instructions(), [&](auto* each) { return Has(*each); })) {
      computations_.insert(computation);
    }
  }
}

bool SideEffects::Has(const Instruction& instruction) const {
  if (instruction.opcode == Opcode::kCustomCall) {
    return instruction.attributes().custom_call_has_side_effect && !IsAnnotation(instruction);
  }
  return HasSideEffect(instruction.opcode) ||
         std::ranges::any_of(instruction.called, [&](auto* callee) { return Has(*callee); });
}

}  // namespace hlod
