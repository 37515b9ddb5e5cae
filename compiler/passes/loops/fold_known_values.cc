#include "compiler/passes/loops/fold_known_values.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "compiler/analysis/call_graph.h"
#include "compiler/analysis/value_inference.h"
#include "compiler/passes/loops/loop_rewrite.h"
#include "compiler/rewrite/patterns.h"
#include "compiler/rewrite/rewrite.h"
#include "compiler/rewrite/update.h"

namespace hlod {
namespace {

using enum Opcode;

struct Fold {
  enum class Kind : uint8_t {
    kConstant,
    kOperand,
    kBranch,
    kOnlyLowerBound,
    kOnlyUpperBound,
    kThroughByte,
    kAsSlice
  };

  int32_t id;
  Kind kind;
  int64_t number = 0;  // Of the operand or branch, or the constant's bits.
};

bool IsExact(ElementType type) { return type == ElementType::kPred || IsInteger(type); }

// That takes several steps, unless the integer is a byte, as in weights packed into words.
bool ConvertsWordToNarrowFloat(const Instruction& x) {
  return x.opcode == kConvert && IsFloat(x.type()) && BitWidth(x.type()) < 32 &&
         IsInteger(x.operand(0)->type()) && BitWidth(x.operand(0)->type()) > 8;
}

bool ScattersOneWindow(const Instruction& x) {
  if (x.opcode != kScatter || WindowCount(x) != 1) return false;
  const std::optional<Update> update = Update::Of(&x);
  return update && update->replaces();
}

// The highest index that keeps the window in bounds along every dimension.
int64_t RoomOfWindow(const Instruction& scatter) {
  const Dims sizes = Update::Of(&scatter)->WindowSizes();
  int64_t room = INT64_MAX;
  for (int64_t dim = 0; dim < scatter.shape.rank(); ++dim) {
    const int64_t own = scatter.shape.dim(dim) - sizes[dim];
    if (own < 0 || std::ranges::count(scatter.attributes().indexing.index_map, dim) > 0)
      room = std::min(room, own);
  }
  return room;
}

// Whether ranges could decide what this instruction does, or allow a simpler one.
bool IsDecision(const Instruction* instruction) {
  switch (instruction->opcode) {
    case kConditional:
      return true;
    case kClamp:
    case kCompare:
    case kMaximum:
    case kMinimum:
    case kRemainder:
      return IsExact(instruction->operand(0)->type());
    default:
      return ConvertsWordToNarrowFloat(*instruction) || ScattersOneWindow(*instruction);
  }
}

std::optional<Fold> ChooseFold(const Instruction& x, absl::Span<const Facts> facts) {
  auto range = [&](int64_t i) { return RangeOf(facts[x.operand(i)->id], x.operand(i)->type()); };
  auto operand = [&](int64_t i) { return Fold{x.id, Fold::Kind::kOperand, i}; };
  if (x.opcode == kConditional) {
    const std::vector<int64_t> branches = PossibleBranches(x, facts[x.operand(0)->id]);
    if (branches.size() == 1) return Fold{x.id, Fold::Kind::kBranch, branches[0]};
  }
  if (x.opcode == kSelect && range(0).lower == range(0).upper) {
    return operand(range(0).lower == 1 ? 1 : 2);
  }
  if (ConvertsWordToNarrowFloat(x) && range(0).lower >= INT8_MIN && range(0).upper <= INT8_MAX)
    return Fold{x.id, Fold::Kind::kThroughByte};
  if (ScattersOneWindow(x) && range(1).lower >= 0 && range(1).upper <= RoomOfWindow(x))
    return Fold{x.id, Fold::Kind::kAsSlice};
  if (!IsExact(x.type()) || !x.shape.is_static() || x.opcode == kParameter) return std::nullopt;
  const Facts& known = facts[x.id];
  if (known != nullptr && known->all.value && x.opcode != kConstant && AsSplat(&x) == nullptr) {
    return Fold{x.id, Fold::Kind::kConstant, static_cast<int64_t>(known->all.value->low)};
  }
  switch (x.opcode) {
    case kMaximum:
    case kMinimum:
      // max(a, b) => b and min(a, b) => a, if a <= b
      if (range(0).upper <= range(1).lower) return operand(x.opcode == kMaximum ? 1 : 0);
      if (range(1).upper <= range(0).lower) return operand(x.opcode == kMaximum ? 0 : 1);
      break;
    case kRemainder:
      // a % b => a, if 0 <= a < b
      if (range(0).lower >= 0 && range(0).upper < range(1).lower) return operand(0);
      break;
    case kClamp: {
      // clamp(low, a, high) => min(a, high), if low <= a; and likewise for the other bound
      const bool above = range(0).upper <= range(1).lower;
      const bool below = std::max(range(0).upper, range(1).upper) <= range(2).lower;
      if (above && below) return operand(1);
      if (above) return Fold{x.id, Fold::Kind::kOnlyUpperBound};
      if (below) return Fold{x.id, Fold::Kind::kOnlyLowerBound};
      break;
    }
    default:
      break;
  }
  return std::nullopt;
}

Instruction* Apply(const Fold& fold, const Instruction& x, Builder& b) {
  switch (fold.kind) {
    case Fold::Kind::kConstant:
      return b.FullInt(x.shape, fold.number);
    case Fold::Kind::kOperand:
      return x.operand(fold.number);
    case Fold::Kind::kBranch:
      return b.Inline(*x.called[fold.number], {x.operand(fold.number + 1)});
    case Fold::Kind::kOnlyLowerBound:
      return b.Binary(kMaximum, x.operand(1), x.operand(0));
    case Fold::Kind::kOnlyUpperBound:
      return b.Binary(kMinimum, x.operand(1), x.operand(2));
    case Fold::Kind::kThroughByte:
      return b.Convert(b.Convert(x.operand(0), ElementType::kS8), x.type());
    case Fold::Kind::kAsSlice:
      return Update::Of(&x)->AsSlice(b);
  }
  __builtin_unreachable();
}

}  // namespace

absl::StatusOr<bool> FoldKnownValues(Module& module) {
  const std::vector<Computation*> computations = ControlComputations(module);
  auto decides = [](const Computation* c) {
    return std::ranges::any_of(c->instructions(), IsDecision);
  };
  if (std::ranges::none_of(computations, decides)) return false;

  const ValueInference inference(module, ValueInference::Detail::kIntegerRanges);
  std::optional<SideEffects> effects;
  for (Computation* computation : computations) {
    const absl::Span<const Facts> facts = inference.FactsIn(*computation);
    if (facts.empty()) continue;
    std::vector<Fold> folds;
    for (const Instruction* each : computation->instructions()) {
      if (const std::optional<Fold> fold = ChooseFold(*each, facts)) folds.push_back(*fold);
    }
    if (folds.empty()) continue;
    if (!effects) effects.emplace(module);
    auto next = folds.begin();
    Rewrite(*computation, [&](Instruction& each, Rewriter& b) -> Instruction* {
      if (next == folds.end() || next->id != each.id) return nullptr;
      const Fold& fold = *next++;
      return fold.kind != Fold::Kind::kBranch && effects->Has(each) ? nullptr
                                                                    : Apply(fold, each, b);
    });
    ForwardTupleElements(*computation, *effects);
  }
  return effects.has_value();
}

}  // namespace hlod
