#include "compiler/passes/simplify/eliminate_common_subexpressions.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"
#include "compiler/analysis/call_graph.h"
#include "compiler/rewrite/patterns.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

struct ByValue {
  size_t operator()(const Instruction* x) const {
    return absl::HashOf(HashOfOperation(*x), x->operands, x->called);
  }
  bool operator()(const Instruction* a, const Instruction* b) const {
    return a->operands == b->operands && a->HasSameOperation(*b);
  }
};

struct ByStructure {
  size_t operator()(const Computation* computation) const {
    size_t hash = 0;
    for (const Instruction* each : computation->instructions()) {
      hash = absl::HashOf(hash, HashOfOperation(*each), each->called);
      for (const Instruction* operand : each->operands) hash = absl::HashOf(hash, operand->id);
    }
    return hash;
  }
  bool operator()(const Computation* a, const Computation* b) const {
    auto same = [](const Instruction* x, const Instruction* y) {
      return x->HasSameOperation(*y) &&
             std::ranges::equal(x->operands, y->operands, {}, &Instruction::id, &Instruction::id);
    };
    return a->root()->id == b->root()->id &&
           std::ranges::equal(a->instructions(), b->instructions(), same);
  }
};

}  // namespace

absl::StatusOr<bool> EliminateCommonSubexpressions(Module& module) {
  const SideEffects effects(module);
  absl::flat_hash_set<Computation*, ByStructure, ByStructure> distinct;
  absl::flat_hash_map<const Computation*, Computation*> merged;
  bool changed = false;
  for (Computation* computation : module.PostOrder()) {
    absl::flat_hash_set<Instruction*, ByValue, ByValue> seen;
    seen.reserve(computation->size());
    changed |= Rewrite(*computation, [&](Instruction& each, Rewriter&) -> Instruction* {
      if (effects.Has(each) || !each.control_predecessors.empty()) return nullptr;
      if (!IsControlFlow(each)) {
        for (Computation*& callee : each.called) {
          auto [entry, is_new] = merged.try_emplace(callee);
          if (is_new) entry->second = *distinct.insert(callee).first;
          changed |= std::exchange(callee, entry->second) != entry->second;
        }
      }
      const auto [first, is_new] = seen.insert(&each);
      return is_new ? nullptr : *first;
    });
  }
  return changed;
}

}  // namespace hlod
