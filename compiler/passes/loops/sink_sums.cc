#include "compiler/passes/loops/sink_sums.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "compiler/analysis/call_graph.h"
#include "compiler/analysis/loop_analysis.h"
#include "compiler/analysis/shared_computations.h"
#include "compiler/passes/simplify/eliminate_dead_code.h"
#include "compiler/rewrite/patterns.h"
#include "compiler/rewrite/rewrite.h"
#include "compiler/rewrite/update.h"

namespace hlod {
namespace {

using enum Opcode;
using Computations = absl::flat_hash_set<const Computation*>;

constexpr int64_t kWhole = -1;
constexpr int kMaxVisits = 128;  // For one sum, which keeps the pass linear.

// An instruction's id, and an element of its value or kWhole.
using Source = std::pair<int32_t, int64_t>;

Source SourceOf(const Instruction* x) {
  return x->opcode == kGetTupleElement ? Source(x->operand(0)->id, x->number)
                                       : Source(x->id, kWhole);
}

const Instruction* MakerOf(const Instruction* x) {
  return x->opcode == kGetTupleElement ? x->operand(0) : x;
}

class UseCounts {
 public:
  explicit UseCounts(const Computation& computation) {
    ++counts_[SourceOf(computation.root())];
    for (const Instruction* each : computation.instructions()) {
      for (const Instruction* operand : each->operands) {
        if (each->opcode != kGetTupleElement || operand->opcode == kGetTupleElement)
          ++counts_[SourceOf(operand)];
      }
    }
  }

  // A use of a whole tuple is one of each element.
  int64_t Of(Source source) const {
    const auto found = counts_.find(source);
    return (found == counts_.end() ? 0 : found->second) +
           (source.second == kWhole ? 0 : Of({source.first, kWhole}));
  }

 private:
  absl::flat_hash_map<Source, int64_t> counts_;
};

// Tells how many elements of an array may differ from zero, or infinity.
class Sparsity {
 public:
  explicit Sparsity(const Computations& shared) : shared_(shared) {}

  double Of(const Instruction* x) {
    visits_ = 0;
    return Written(x);
  }

  const UseCounts& UsesIn(const Computation* computation) {
    return uses_.try_emplace(computation, *computation).first->second;
  }

 private:
  double Written(const Instruction* x) {
    if (++visits_ > kMaxVisits) return INFINITY;
    if (IsSplatOf(x, 0)) return 0;
    if (x->opcode == kReshape) return Written(x->operand(0));
    if (x->opcode == kAdd) {
      const double first = Written(x->operand(0));
      return std::isinf(first) ? first : first + Written(x->operand(1));
    }
    if (const std::optional<Update> update = Update::Of(x)) {
      return Written(update->destination()) +
             static_cast<double>(update->values()->shape.element_count());
    }
    const Instruction& maker = *MakerOf(x);
    const int64_t element = SourceOf(x).second;
    if (maker.opcode == kConditional) return WrittenByBranches(maker, element);
    return maker.opcode == kWhile && element != kWhole ? WrittenByLoop(maker, element) : INFINITY;
  }

  double WrittenByBranches(const Instruction& conditional, int64_t element) {
    double most = 0;
    for (const Computation* branch : conditional.called) {
      const Instruction* root = branch->root();
      if (shared_.contains(branch) || (element != kWhole && root->opcode != kTuple))
        return INFINITY;
      most = std::max(most, Written(element == kWhole ? root : root->operand(element)));
    }
    return most;
  }

  // The loop must do nothing with the element but add to it.
  double WrittenByLoop(const Instruction& loop, int64_t element) {
    const Computation* body = loop.called[0];
    const Computation* condition = loop.called[1];
    if (loop.operand(0)->opcode != kTuple || body->root()->opcode != kTuple ||
        !IsSplatOf(loop.operand(0)->operand(element), 0) ||
        UsesIn(condition).Of({condition->Parameters()[0]->id, element}) > 0) {
      return INFINITY;
    }
    double each_trip = 0;
    const Instruction* x = body->root()->operand(element);
    while (x->opcode == kAdd && UsesIn(body).Of(SourceOf(x)) == 1 && std::isfinite(each_trip)) {
      const double second = Written(x->operand(1));
      each_trip += std::isfinite(second) ? second : Written(x->operand(0));
      x = x->operand(std::isfinite(second) ? 0 : 1);
    }
    if (StateElementOf(x) != element || UsesIn(body).Of(SourceOf(x)) > 1 || std::isinf(each_trip))
      return INFINITY;
    const std::optional<int64_t> trips = TripCount(loop);
    return trips ? static_cast<double>(*trips) * each_trip : INFINITY;
  }

  const Computations& shared_;
  absl::node_hash_map<const Computation*, UseCounts> uses_;
  int visits_ = 0;
};

class Sinker {
 public:
  Sinker(Computation& computation, const Computations& shared, const SideEffects& effects)
      : computation_(computation), effects_(effects), sparsity_(shared) {}

  bool Run(const PassTuning::Updates& tuning) {
    for (const Instruction* x : computation_.instructions()) {
      const int64_t elements = x->opcode == kAdd && !x->pinned ? x->shape.element_count() : 0;
      if (elements < tuning.min_elements) continue;
      const double written[] = {sparsity_.Of(x->operand(0)), sparsity_.Of(x->operand(1))};
      const int side = std::isinf(written[0]) ? 1 : 0;
      const int64_t most = elements / tuning.min_elements_per_written;
      if (std::isinf(written[1 - side]) && written[side] <= static_cast<double>(most))
        Plan(*x, x->operand(1 - side), x->operand(side));
    }
    return !sums_.empty() &&
           Rewrite(computation_, [&](Instruction& x, Rewriter& b) { return Visit(x, b); });
  }

 private:
  // A loop or a conditional gets `total`, and adds that element of its value to it.
  struct Feed {
    int64_t element;
    Source total;
  };

  // What is left of a sum: the total after the last feed, and the terms that got none.
  struct Sum {
    Source total;
    std::vector<Source> terms;
  };

  // The total passes through the makers of the terms in their order.
  void Plan(const Instruction& sum, const Instruction* total, const Instruction* all_terms) {
    const UseCounts& uses = sparsity_.UsesIn(&computation_);
    std::vector<const Instruction*> terms = {all_terms};
    for (size_t i = 0; i < terms.size(); ++i) {
      for (; terms[i]->opcode == kAdd && uses.Of(SourceOf(terms[i])) == 1;
           terms[i] = terms[i]->operand(0)) {
        terms.push_back(terms[i]->operand(1));
      }
    }
    std::ranges::sort(terms, {}, SourceOf);
    const auto earlier = sums_.find(total->id);
    const bool is_sunk = earlier != sums_.end() && earlier->second.terms.empty();
    Sum rest = {is_sunk ? earlier->second.total : SourceOf(total)};
    for (const Instruction* term : terms) {
      const Source source = SourceOf(term);
      if (IsControlFlow(*MakerOf(term)) && source.first > rest.total.first &&
          uses.Of(source) == 1) {
        feeds_[source.first].push_back({source.second, std::exchange(rest.total, source)});
      } else {
        rest.terms.push_back(source);
      }
    }
    if (rest.terms.size() < terms.size()) sums_[sum.id] = std::move(rest);
  }

  static Instruction* ValueOf(Source source, Rewriter& b) {
    Instruction* value = b.ValueOf(source.first);
    return source.second == kWhole ? value : b.GetTupleElement(value, source.second);
  }

  Instruction* Visit(Instruction& x, Rewriter& b) {
    if (const auto sum = sums_.find(x.id); sum != sums_.end()) {
      Instruction* total = ValueOf(sum->second.total, b);
      for (const Source term : sum->second.terms) total = b.Binary(kAdd, total, ValueOf(term, b));
      return total;
    }
    const auto found = feeds_.find(x.id);
    if (found == feeds_.end()) return nullptr;
    const std::vector<Feed>& feeds = found->second;
    if (x.opcode == kWhile) {
      Instruction::List state = x.operand(0)->operands;
      for (const Feed& feed : feeds) state[feed.element] = ValueOf(feed.total, b);
      x.operands[0] = b.Tuple(state);
      return nullptr;
    }
    Instruction::List arguments = {nullptr};
    for (const Feed& feed : feeds) arguments.push_back(ValueOf(feed.total, b));
    for (size_t i = 0; i < x.called.size(); ++i) {
      arguments[0] = x.operands[i + 1];
      x.operands[i + 1] = b.Tuple(arguments);
      AddInBranch(*x.called[i], x.operands[i + 1]->shape, feeds);
    }
    return nullptr;
  }

  void AddInBranch(Computation& branch, const Shape& arguments, const std::vector<Feed>& feeds) {
    const bool is_tuple = branch.root()->shape.is_tuple();
    Rewrite(branch, [&](Instruction& x, Rewriter& b) {
      return x.opcode == kParameter ? b.GetTupleElement(b.Parameter(0, arguments), 0) : nullptr;
    });
    Builder b(branch);
    Instruction::List results =
        is_tuple ? branch.root()->operands : Instruction::List{branch.root()};
    for (int64_t i = 0; i < std::ssize(feeds); ++i) {
      Instruction* total = b.GetTupleElement(branch.Parameters()[0], i + 1);
      Instruction*& result = results[is_tuple ? feeds[i].element : 0];
      b.set_origin(result->origin);
      result = IsSplatOf(result, 0) ? total : b.Binary(kAdd, total, result);
    }
    branch.set_root(is_tuple ? b.Tuple(results) : results[0]);
    RemoveDeadInstructions(branch, effects_);
  }

  Computation& computation_;
  const SideEffects& effects_;
  Sparsity sparsity_;
  absl::flat_hash_map<int32_t, std::vector<Feed>> feeds_;  // By id.
  absl::flat_hash_map<int32_t, Sum> sums_;                 // By id.
};

}  // namespace

absl::StatusOr<bool> SinkSums(Module& module, const PassTuning& tuning) {
  const std::vector<Computation*> computations = ControlComputations(module);
  if (computations.size() == 1) return false;
  const Computations shared = SharedComputations(module.PostOrder());
  const SideEffects effects(module);
  bool changed = false;
  for (Computation* computation : std::views::reverse(computations)) {
    if (computation->Contains(kWhile) || computation->Contains(kConditional))
      changed |= Sinker(*computation, shared, effects).Run(tuning.updates);
  }
  return changed;
}

}  // namespace hlod
