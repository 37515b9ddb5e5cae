#include "compiler/passes/loops/shrink_updates.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/analysis/call_graph.h"
#include "compiler/rewrite/patterns.h"
#include "compiler/rewrite/rewrite.h"
#include "compiler/rewrite/update.h"

namespace hlod {
namespace {

using enum Opcode;
using Tuning = PassTuning::Updates;
using Updates = std::vector<Update>;

constexpr size_t kMaxUpdates = 16;  // Of one sum or chain, which keeps the passes linear.

bool HasUpdates(const Computation& computation) {
  return computation.Contains(kDynamicUpdateSlice) || computation.Contains(kScatter);
}

bool AreSmall(const Updates& updates, const Shape& whole, const Tuning& tuning) {
  int64_t written = 0;
  for (const Update& each : updates) written += each.values()->shape.element_count();
  return whole.element_count() >= tuning.min_elements &&
         written <= whole.element_count() / tuning.min_elements_per_written;
}

class SumShrinker {
 public:
  SumShrinker(Module& module, const Tuning& tuning) : module_(module), tuning_(tuning) {}

  Instruction* Visit(Instruction& x, Builder& b) {
    if (x.opcode == kAdd) return ShrinkSum(x, b);
    if (x.opcode == kReshape) Record(&x, TermsOf(x.operand(0)), {});
    const std::optional<Update> update = Update::Of(&x);
    if (!update) return nullptr;
    if (IsSplatOf(x.operand(0), 0)) {
      if (update->adds() || (update->replaces() && !update->may_overlap())) terms_[&x] = {*update};
    } else if (update->adds()) {
      Record(&x, TermsOf(x.operand(0)), {*update});
    }
    return nullptr;
  }

 private:
  Updates TermsOf(const Instruction* x) const {
    const auto found = terms_.find(x);
    return found == terms_.end() ? Updates() : found->second;
  }

  void Record(const Instruction* sum, Updates terms, const Updates& more) {
    if (terms.empty() || terms.size() + more.size() > kMaxUpdates) return;
    terms.insert(terms.end(), more.begin(), more.end());
    terms_[sum] = std::move(terms);
  }

  // Values that meet are added to the total one by one, not to each other first. But a pinned sum
  // must round as its twin does.
  bool Suits(const Updates& terms, const Instruction& sum) const {
    if (terms.empty() || !AreSmall(terms, sum.shape, tuning_)) return false;
    const bool may_meet = terms.size() > 1 || terms[0].may_overlap();
    return !may_meet || !sum.pinned;
  }

  Instruction* ShrinkSum(const Instruction& sum, Builder& b) {
    for (const int side : {1, 0}) {
      const Updates terms = TermsOf(sum.operand(side));
      if (!Suits(terms, sum)) continue;
      Instruction* total = sum.operand(1 - side);
      const Updates earlier = TermsOf(total);
      for (const Update& term : terms) {
        total = b.Reshape(total, term.instruction().shape.dims());
        total = term.Add(total, term.values(), module_, b);
      }
      total = b.Reshape(total, sum.shape.dims());
      Record(total, earlier, terms);
      return total;
    }
    return nullptr;
  }

  Module& module_;
  const Tuning& tuning_;

  // Arrays that are the sum of some updates' values, each in its place among zeros.
  absl::flat_hash_map<const Instruction*, Updates> terms_;
};

// The updates that lead to `x`, the last one first.
Updates ChainTo(const Instruction* x) {
  Updates chain;
  for (std::optional<Update> update; chain.size() < kMaxUpdates && (update = Update::Of(x));) {
    chain.push_back(*update);
    x = update->destination();
  }
  return chain;
}

// One side of a select: some updates of an array that both sides start from.
struct Branch {
  Instruction* value;
  bool is_taken_if;
  Updates chain;

  Instruction* After(size_t undone) const {
    return undone == 0 ? value : chain[undone - 1].destination();
  }
};

// Cuts both chains off at the last array that they have in common.
Instruction* FindBase(Branch& a, Branch& b) {
  for (size_t i = 0; i <= a.chain.size(); ++i) {
    for (size_t j = 0; j <= b.chain.size(); ++j) {
      Instruction* base = a.After(i);
      if (base != b.After(j)) continue;
      a.chain.erase(a.chain.begin() + static_cast<int64_t>(i), a.chain.end());
      b.chain.erase(b.chain.begin() + static_cast<int64_t>(j), b.chain.end());
      return base;
    }
  }
  return nullptr;
}

// Whether the updates can be done anew, each only where its side is taken. If others read their
// results, that would need a second copy of the array.
bool CanGuard(const Branch& branch, const Rewriter& b) {
  return std::ranges::all_of(branch.chain, [&](const Update& each) {
    return !each.may_overlap() && b.UseCount(&each.instruction()) == 1;
  });
}

Instruction* ShrinkSelect(const Instruction& select, const Tuning& tuning, Module& module,
                          Rewriter& b) {
  Branch first = {select.operand(1), true, ChainTo(select.operand(1))};
  Branch second = {select.operand(2), false, ChainTo(select.operand(2))};
  Instruction* predicate = select.operand(0);
  Instruction* base = FindBase(first, second);
  if (base == nullptr || predicate->shape.dims() != select.shape.dims() ||
      !AreSmall(first.chain, select.shape, tuning) ||
      !AreSmall(second.chain, select.shape, tuning)) {
    return nullptr;
  }
  if (!CanGuard(second, b)) std::swap(first, second);
  if (!CanGuard(second, b)) return nullptr;

  auto choose = [&](const Branch& branch, const Update& at, Instruction* taken, Instruction* old) {
    if (!branch.is_taken_if) std::swap(taken, old);
    return b.Select(at.Read(predicate, b), taken, old);
  };
  auto guard = [&](const Branch& branch, Instruction* array) {
    for (const Update& each : std::views::reverse(branch.chain)) {
      Instruction* old = each.Read(array, b);
      array = each.Write(array, choose(branch, each, each.Combine(old, b), old), module, b);
    }
    return array;
  };
  if (CanGuard(first, b)) return guard(second, guard(first, base));

  // The updates stay for their other readers, and are then undone where their side is not taken.
  Instruction* array = first.value;
  for (const Update& each : first.chain) {
    Instruction* updated = each.Read(array, b);
    array = each.Write(array, choose(first, each, updated, each.Read(base, b)), module, b);
  }
  return guard(second, array);
}

}  // namespace

absl::StatusOr<bool> ShrinkSums(Module& module, const PassTuning& tuning) {
  bool changed = false;
  for (Computation* computation : ControlComputations(module)) {
    if (!HasUpdates(*computation)) continue;
    SumShrinker shrinker(module, tuning.updates);
    changed |=
        Rewrite(*computation, [&](Instruction& x, Rewriter& b) { return shrinker.Visit(x, b); });
  }
  return changed;
}

absl::StatusOr<bool> ShrinkSelects(Module& module, const PassTuning& tuning) {
  bool changed = false;
  for (Computation* computation : ControlComputations(module)) {
    if (!HasUpdates(*computation)) continue;
    changed |= RewriteEach(*computation, kSelect, [&](Instruction& select, Rewriter& b) {
      return ShrinkSelect(select, tuning.updates, module, b);
    });
  }
  return changed;
}

}  // namespace hlod
