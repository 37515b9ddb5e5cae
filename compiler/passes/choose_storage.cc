#include "compiler/passes/choose_storage.h"

#include <algorithm>
#include <ranges>

#include "compiler/analysis/stage.h"
#include "compiler/analysis/use_table.h"
#include "compiler/hlo/walk.h"
#include "compiler/rewrite/patterns.h"

namespace hlod {
namespace {

constexpr int64_t kMaxInlinedConstant = 16;  // Elements.
constexpr int64_t kMaxJoinedParts = 12;      // A longer concatenation is a list of copies.
constexpr int32_t kNever = INT32_MAX;

bool IsView(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kBroadcast:
    case Opcode::kReshape:
    case Opcode::kReverse:
    case Opcode::kSlice:
    case Opcode::kTranspose:
      return true;
    default:
      return false;
  }
}

// Whether `user` may read one element of that operand for many of its own.
bool Repeats(const Instruction& user, int64_t operand) {
  switch (user.opcode) {
    case Opcode::kConvolution:
      return true;
    case Opcode::kGather:
      return operand == 1 ? !user.attributes().indexing.window.empty()
                          : 2 * ElementCount(user) > ElementCount(*user.operand(0));
    case Opcode::kReduceWindow:
      return StageKindOf(user) != StageKind::kScan &&
             static_cast<double>(TermCount(user)) * static_cast<double>(ElementCount(user)) >
                 static_cast<double>(ElementCount(*user.operand(operand)));
    case Opcode::kDynamicUpdateSlice:
    case Opcode::kScatter:
      return false;
    case Opcode::kBroadcast:
    case Opcode::kPad:
      return ElementCount(user) > 2 * ElementCount(*user.operand(operand)) ||
             user.opcode == Opcode::kBroadcast;
    default:
      return false;
  }
}

// How a value is used, looking through views.
struct Demand {
  int64_t uses = 0;
  int64_t copies = 1;  // How often its code would stand in one user, which unrolls.
  bool repeated = false;
  bool in_memory = false;
  int32_t last_user = 0;
  int32_t overwritten_at = kNever;  // The first instruction that updates it in place.
};

// What computing a value inside its user would involve.
struct Tree {
  int64_t size = 1;
  int64_t cost = 0;
  double reads = 0;           // Elements loaded in all.
  int32_t deadline = kNever;  // The first instruction that overwrites something that it loads.
};

class Chooser {
 public:
  Chooser(const Computation& computation, LibraryTest is_for_library, const PassTuning& tuning)
      : computation_(computation),
        tuning_(tuning),
        is_for_library_(is_for_library),
        storage_(computation.size()),
        demands_(computation.size()),
        trees_(computation.size()) {}

  std::vector<Storage> Run() && {
    storage_[computation_.root()->id].live = true;
    demands_[computation_.root()->id].in_memory = true;
    for (const Instruction* each : WalkBackwards(computation_)) Propagate(*each);
    for (const Instruction* each : Walk(computation_)) {
      if (storage_[each->id].live) Choose(*each);
    }
    return std::move(storage_);
  }

 private:
  void Propagate(const Instruction& user);
  Tree TreeOf(const Instruction& instruction) const;
  bool IsWorthInlining(const Instruction& instruction, const Tree& tree) const;
  void Choose(const Instruction& instruction);

  const Computation& computation_;
  const PassTuning& tuning_;
  LibraryTest is_for_library_;
  std::vector<Storage> storage_;
  std::vector<Demand> demands_;
  std::vector<Tree> trees_;
};

void Chooser::Propagate(const Instruction& user) {
  const bool fusible = IsFusible(user, is_for_library_);
  // Every array that a scatter updates needs its buffer, used or not.
  const bool forced = user.opcode == Opcode::kGetTupleElement && fusible &&
                      user.operand(0)->opcode == Opcode::kScatter;
  Storage& storage = storage_[user.id];
  storage.live |= forced || (!fusible && user.opcode != Opcode::kTuple);
  if (!storage.live) return;

  const Demand& own = demands_[user.id];
  const bool view = IsView(user);
  const bool updates = fusible && StageKindOf(user) == StageKind::kUpdate;
  const bool unrolls = user.opcode == Opcode::kReduce || user.opcode == Opcode::kReduceWindow;
  for (int64_t i = 0; i < user.operand_count(); ++i) {
    Demand& demand = demands_[user.operand(i)->id];
    storage_[user.operand(i)->id].live = true;
    const bool is_first_use = demand.last_user != user.id;
    demand.last_user = std::max(demand.last_user, user.id);
    demand.in_memory |= !fusible || (user.opcode == Opcode::kReshape && own.in_memory);
    demand.repeated |= Repeats(user, i) || (view && own.repeated);
    if (view) {
      demand.uses += own.uses + (own.in_memory ? 1 : 0);
      demand.copies = std::max(demand.copies, own.copies);
    } else if (is_first_use && (i == 0 || user.operand(i) != user.operand(i - 1))) {
      ++demand.uses;
    }
    demand.uses = std::min<int64_t>(demand.uses, 2);
    if (unrolls && StageKindOf(user) == StageKind::kMap) {
      demand.copies = std::max(demand.copies, std::min(TermCount(user), kMaxUnrolledTerms));
    }
    if (updates && i < DestinationCount(user)) {
      demand.in_memory = true;
      demands_[StripReshapes(user.operand(i))->id].overwritten_at = user.id;
    }
  }
}

Tree Chooser::TreeOf(const Instruction& instruction) const {
  const auto elements = static_cast<double>(ElementCount(instruction));
  const bool reduces = instruction.opcode == Opcode::kReduce;
  const int64_t terms = reduces ? std::min(TermCount(instruction), kMaxUnrolledTerms) : 1;
  Tree tree;
  if (IsElementwise(instruction.opcode) || reduces) {
    tree.cost = IsCostly(instruction.opcode) ? tuning_.costly_work : 1;
  } else if (instruction.opcode == Opcode::kPad || instruction.opcode == Opcode::kConcatenate) {
    tree.cost = instruction.operand_count() - 1;
  }
  for (int64_t i = 0; i < instruction.operand_count(); ++i) {
    const Instruction* operand = instruction.operand(i);
    if (i > 0 && operand == instruction.operand(i - 1)) continue;
    Tree part = trees_[operand->id];
    if (!storage_[operand->id].inlined) {
      const int32_t overwritten_at = demands_[operand->id].overwritten_at;
      part = {.reads = static_cast<double>(ElementCount(*operand)),
              .deadline = overwritten_at > instruction.id ? overwritten_at : kNever};
    }
    tree.size += part.size;
    // The indices of a slice or a row are worked out once, outside its loop.
    const bool is_start = i > 0 && (instruction.opcode == Opcode::kDynamicSlice ||
                                    ElementCount(*operand) * 8 <= ElementCount(instruction));
    if (!is_start || ElementCount(instruction) == 1) tree.cost += part.cost;
    tree.reads +=
        IsElementwise(instruction.opcode) || reduces ? part.reads : std::min(part.reads, elements);
    tree.deadline = std::min(tree.deadline, part.deadline);
  }
  tree.size *= std::max<int64_t>(terms, 1);
  tree.cost *= terms;
  // A scalar is worked out once for a whole loop.
  if (instruction.opcode == Opcode::kBroadcast && ElementCount(*instruction.operand(0)) == 1 &&
      ElementCount(instruction) > kMaxInlinedConstant) {
    tree.cost = 0;
  }
  return tree;
}

bool Chooser::IsWorthInlining(const Instruction& instruction, const Tree& tree) const {
  const Demand& demand = demands_[instruction.id];
  const int64_t elements = ElementCount(instruction);
  const PassTuning::Fusion& limits = tuning_.fusion;
  if (tree.size > limits.max_expression_size) return false;
  // Reading an array after its update would force a copy of all of it.
  if (demand.last_user >= tree.deadline &&
      elements <= ElementCount(*computation_.instructions()[tree.deadline])) {
    return false;
  }
  // What is read many times over is worth laying out in the order of reading.
  if (instruction.opcode == Opcode::kTranspose && demand.repeated &&
      elements > kMaxInlinedConstant &&
      instruction.dimensions.back() != instruction.shape.rank() - 1) {
    return false;
  }
  if (IsView(instruction) || instruction.operands.empty()) return true;
  if (demand.in_memory ||
      (demand.copies > 1 && demand.copies * tree.size > limits.max_unrolled_size)) {
    return false;
  }
  // Choosing between parts in a loop computes them all.
  if (instruction.opcode == Opcode::kConcatenate && elements > kMaxInlinedConstant &&
      tree.cost > limits.max_joined_work) {
    return false;
  }
  if (demand.uses <= 1 && (!demand.repeated || elements == 1)) return true;
  if (elements == 1) return tree.cost <= limits.max_repeated_scalar_work;
  if (demand.repeated) {
    return tree.cost == 0 || (tree.cost <= limits.max_rebroadcast_work &&
                              (tree.reads == 0 || (IsInteger(instruction.type()) &&
                                                   instruction.opcode != Opcode::kPad)));
  }
  return tree.cost <= limits.max_repeated_work &&
         100 * tree.reads <= static_cast<double>(limits.max_repeated_read_percent * elements);
}

void Chooser::Choose(const Instruction& instruction) {
  Storage& storage = storage_[instruction.id];
  const Demand& demand = demands_[instruction.id];
  if (!IsFusible(instruction, is_for_library_)) {
    storage.opaque = true;
    return;
  }
  const Tree& tree = trees_[instruction.id] = TreeOf(instruction);
  if (instruction.shape.is_tuple()) {
    storage.inlined = true;
    return;
  }
  const StageKind kind = StageKindOf(instruction);
  const bool has_loop = (kind != StageKind::kMap && kind != StageKind::kConcatenate) ||
                        instruction.opcode == Opcode::kGetTupleElement ||
                        instruction.opcode == Opcode::kReduceWindow ||
                        instruction.opcode == Opcode::kMap ||
                        instruction.opcode == Opcode::kConvolution;
  storage.inlined = !has_loop && IsWorthInlining(instruction, tree);
  if (storage.inlined && !demand.in_memory) return;

  // A constant has a buffer already, and a reshape shares its operand's.
  if (instruction.opcode == Opcode::kConstant) {
    storage.opaque = true;
  } else if (instruction.opcode == Opcode::kReshape && demand.in_memory) {
    storage.opaque = true;
  } else {
    storage.stored = true;
    storage.inlined &= instruction.opcode == Opcode::kBroadcast || instruction.operands.empty();
  }
}

}  // namespace

bool IsFusible(const Instruction& instruction, LibraryTest is_for_library) {
  switch (instruction.opcode) {
    case Opcode::kBitcastConvert:
    case Opcode::kDynamicSlice:
    case Opcode::kDynamicUpdateSlice:
    case Opcode::kGather:
    case Opcode::kIota:
    case Opcode::kMap:
    case Opcode::kPad:
    case Opcode::kReduce:
    case Opcode::kReduceWindow:
    case Opcode::kScatter:
      return true;
    case Opcode::kConstant:
      return instruction.shape.is_array() &&
             instruction.shape.element_count() <= kMaxInlinedConstant;
    case Opcode::kConcatenate:
      return instruction.operand_count() <= kMaxJoinedParts ||
             instruction.shape.element_count() <= kMaxInlinedConstant;
    case Opcode::kConvolution:
      return !is_for_library(instruction);
    case Opcode::kGetTupleElement:
      return instruction.operand(0)->opcode != Opcode::kGetTupleElement &&
             IsFusible(*instruction.operand(0), is_for_library);
    default:
      return IsView(instruction) ||
             (IsElementwise(instruction.opcode) && instruction.shape.is_array());
  }
}

const Instruction* StripReshapes(const Instruction* value) {
  while (value->opcode == Opcode::kReshape) value = value->operand(0);
  return value;
}

std::vector<Storage> ChooseStorage(const Computation& computation, LibraryTest is_for_library,
                                   const PassTuning& tuning) {
  return Chooser(computation, is_for_library, tuning).Run();
}

}  // namespace hlod
