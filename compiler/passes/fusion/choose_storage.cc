#include "compiler/passes/fusion/choose_storage.h"

#include <algorithm>
#include <ranges>

#include "compiler/analysis/stage.h"
#include "compiler/analysis/use_table.h"
#include "compiler/hlo/walk.h"
#include "compiler/rewrite/patterns.h"

namespace hlod {
namespace {

constexpr int32_t kNever = INT32_MAX;  // Later than any instruction.

// Whether it only rearranges the elements of its operand, which costs a kernel no more than an
// index.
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
    case Opcode::kBroadcast:  // One that only reorders dimensions reads each element once.
      return ElementCount(user) > ElementCount(*user.operand(operand));
    case Opcode::kPad:
      return ElementCount(user) > 2 * ElementCount(*user.operand(operand));
    default:
      return false;
  }
}

// Whether it needs loops of its own, so that it cannot be an expression inside another stage's.
bool HasOwnLoops(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kConvolution:
    case Opcode::kGetTupleElement:  // Of a reduction or a scatter of several arrays.
    case Opcode::kMap:
    case Opcode::kReduceWindow:
      return true;
    default: {
      const StageKind kind = StageKindOf(instruction);
      return kind != StageKind::kMap && kind != StageKind::kConcatenate;
    }
  }
}

// How often the code of an operand stands in `user`: a short reduction is written out term by term.
int64_t UnrolledCopies(const Instruction& user) {
  const bool reduces = user.opcode == Opcode::kReduce || user.opcode == Opcode::kReduceWindow;
  if (!reduces || StageKindOf(user) != StageKind::kMap) return 1;
  return std::min(TermCount(user), kMaxUnrolledTerms);
}

// How a value is used. The users of a view count as users of what it shows.
struct Demand {
  void AddUses(int64_t count) { uses = std::min<int64_t>(uses + count, 2); }

  int64_t uses = 0;         // None, one, or 2 for several.
  int64_t copies = 1;       // The most UnrolledCopies of any user.
  bool repeated = false;    // Some user Repeats it.
  bool one_by_one = false;  // Some user takes many of its elements without vectors.
  bool in_memory = false;   // Some user needs it in a buffer.
  int32_t last_user = 0;
  int32_t overwritten_at = kNever;  // The first instruction that updates it in place.
};

// What a user would take on if it computed a value itself: the value's instruction, and all that is
// inlined into that.
struct Expression {
  int64_t size = 1;  // Operations in the code.
  int64_t work = 0;  // For each element.
  bool has_floats = false;
  double reads = 0;           // Elements loaded in all.
  int32_t deadline = kNever;  // The first instruction that overwrites something that it loads.
};

// Goes backwards to learn how each value is used, then forwards to choose, operands first.
class Chooser {
 public:
  Chooser(const Computation& computation, const TargetDescription& target)
      : computation_(computation),
        target_(target),
        limits_(target.tuning.fusion),
        storage_(computation.size()),
        demands_(computation.size()),
        expressions_(computation.size()) {}

  std::vector<Storage> Run() && {
    storage_[computation_.root()->id].live = true;
    demands_[computation_.root()->id].in_memory = true;
    for (const Instruction* each : WalkBackwards(computation_)) DemandOperands(*each);
    for (const Instruction* each : Walk(computation_)) {
      if (storage_[each->id].live) Choose(*each);
    }
    return std::move(storage_);
  }

 private:
  bool IsTiny(const Instruction& x) const { return ElementCount(x) <= limits_.max_tiny_elements; }

  bool IsScalarScatter(const Instruction& instruction) const;
  bool IsFree(const Instruction& instruction) const;
  void DemandOperands(const Instruction& user);
  void DemandOperand(const Instruction& user, int64_t position, bool is_fusible);

  int64_t OwnWork(const Instruction& instruction) const;
  bool IsComputedOutsideLoop(const Instruction& user, int64_t position) const;
  Expression ExpressionOfOperand(const Instruction& user, int64_t position) const;
  Expression ExpressionOf(const Instruction& instruction) const;

  bool WouldReadAfterUpdate(const Instruction& instruction, const Expression& expression) const;
  bool IsWorthLayingOut(const Instruction& instruction) const;
  bool IsCheapToRepeat(const Instruction& instruction, const Expression& expression) const;
  bool IsTooLargeToKeep(const Instruction& instruction, const Expression& expression) const;
  bool IsWorthInlining(const Instruction& instruction, const Expression& expression) const;
  void Choose(const Instruction& instruction);

  const Computation& computation_;
  const TargetDescription& target_;
  const PassTuning::Fusion& limits_;
  std::vector<Storage> storage_;
  std::vector<Demand> demands_;
  std::vector<Expression> expressions_;
};

bool Chooser::IsScalarScatter(const Instruction& instruction) const {
  if (instruction.opcode != Opcode::kScatter) return false;
  const int64_t updates = ElementCount(*instruction.operands.back());
  return updates >= limits_.min_stored_updates &&
         updates <= limits_.max_scalar_window * WindowCount(instruction);
}

// Its operand is then stored in its place.
bool Chooser::IsFree(const Instruction& instruction) const {
  return IsView(instruction) ||
         (instruction.opcode == Opcode::kConvert && limits_.stores_narrow != 0 &&
          BitWidth(instruction.operand(0)->type()) < BitWidth(instruction.type()));
}

void Chooser::DemandOperands(const Instruction& user) {
  const bool is_fusible = IsFusible(user, target_);
  const bool is_step = !is_fusible && user.opcode != Opcode::kTuple;
  // Every array that a scatter updates needs its buffer, used or not.
  const bool is_scattered = is_fusible && user.opcode == Opcode::kGetTupleElement &&
                            user.operand(0)->opcode == Opcode::kScatter;
  storage_[user.id].live |= is_step || is_scattered;
  if (!storage_[user.id].live) return;

  for (int64_t i = 0; i < user.operand_count(); ++i) DemandOperand(user, i, is_fusible);
  if (!is_fusible || StageKindOf(user) != StageKind::kUpdate) return;
  for (int64_t i = 0; i < DestinationCount(user); ++i) {
    demands_[user.operand(i)->id].in_memory = true;
    demands_[StripReshapes(user.operand(i))->id].overwritten_at = user.id;
  }
}

void Chooser::DemandOperand(const Instruction& user, int64_t position, bool is_fusible) {
  const Instruction* operand = user.operand(position);
  storage_[operand->id].live = true;
  Demand& demand = demands_[operand->id];
  const bool is_counted =  // x * x is one use.
      demand.last_user == user.id || (position > 0 && operand == user.operand(position - 1));
  demand.last_user = std::max(demand.last_user, user.id);
  demand.in_memory |= !is_fusible;
  demand.repeated |= Repeats(user, position);
  demand.one_by_one |= IsScalarScatter(user) && position > 0;
  if (!IsFree(user)) {
    demand.AddUses(is_counted ? 0 : 1);
    demand.copies = std::max(demand.copies, UnrolledCopies(user));
    return;
  }
  const Demand& through = demands_[user.id];
  demand.AddUses(through.uses + (through.in_memory ? 1 : 0));
  demand.copies = std::max(demand.copies, through.copies);
  demand.repeated |= through.repeated;
  demand.one_by_one |= through.one_by_one;
  demand.in_memory |= user.opcode == Opcode::kReshape && through.in_memory;  // They share a buffer.
}

int64_t Chooser::OwnWork(const Instruction& instruction) const {
  if (IsFree(instruction)) return 0;
  if (IsCostly(instruction.opcode) && IsElementwise(instruction.opcode))
    return target_.tuning.costs.costly_work;
  if (IsElementwise(instruction.opcode) || instruction.opcode == Opcode::kReduce) return 1;
  const bool selects =
      instruction.opcode == Opcode::kPad || instruction.opcode == Opcode::kConcatenate;
  return selects ? instruction.operand_count() - 1 : 0;
}

// As the start of a slice or the index of a row is.
bool Chooser::IsComputedOutsideLoop(const Instruction& user, int64_t position) const {
  if (position == 0 || ElementCount(user) == 1) return false;
  return user.opcode == Opcode::kDynamicSlice ||
         ElementCount(*user.operand(position)) * limits_.min_elements_per_hoisted <=
             ElementCount(user);
}

// One that is not inlined is a load.
Expression Chooser::ExpressionOfOperand(const Instruction& user, int64_t position) const {
  const Instruction* operand = user.operand(position);
  if (storage_[operand->id].inlined) return expressions_[operand->id];
  // A small read can move before an update that it stands after.
  const int32_t overwritten_at = demands_[operand->id].overwritten_at;
  const bool is_small = ElementCount(user) <= ElementCount(*operand) / 2;
  const bool goes_first = overwritten_at > user.id || (overwritten_at < user.id && is_small);
  return {.reads = static_cast<double>(ElementCount(*operand)),
          .deadline = goes_first ? overwritten_at : kNever};
}

Expression Chooser::ExpressionOf(const Instruction& instruction) const {
  const auto elements = static_cast<double>(ElementCount(instruction));
  const bool reduces = instruction.opcode == Opcode::kReduce;
  const bool reads_whole_operands = reduces || IsElementwise(instruction.opcode);
  Expression whole = {.work = OwnWork(instruction)};
  for (int64_t i = 0; i < instruction.operand_count(); ++i) {
    if (i > 0 && instruction.operand(i) == instruction.operand(i - 1)) continue;
    const Expression part = ExpressionOfOperand(instruction, i);
    whole.size += part.size;
    whole.has_floats |= part.has_floats || IsFloat(instruction.operand(i)->type());
    if (!IsComputedOutsideLoop(instruction, i)) whole.work += part.work;
    whole.reads += reads_whole_operands ? part.reads : std::min(part.reads, elements);
    whole.deadline = std::min(whole.deadline, part.deadline);
  }
  if (reduces) {
    const int64_t terms = std::min(TermCount(instruction), kMaxUnrolledTerms);
    whole.size *= std::max<int64_t>(terms, 1);
    whole.work *= terms;
  }
  // A scalar is worked out once for a whole loop.
  if (instruction.opcode == Opcode::kBroadcast && ElementCount(*instruction.operand(0)) == 1 &&
      !IsTiny(instruction)) {
    whole.work = 0;
  }
  return whole;
}

// That would force a copy of the whole array, which costs more than storing a smaller value.
bool Chooser::WouldReadAfterUpdate(const Instruction& instruction,
                                   const Expression& expression) const {
  if (demands_[instruction.id].last_user < expression.deadline) return false;
  const Instruction& update = *computation_.instructions()[expression.deadline];
  return ElementCount(instruction) <= ElementCount(update);
}

// What is read many times over is worth laying out in the order of reading: a transpose, or a
// column of a matrix.
bool Chooser::IsWorthLayingOut(const Instruction& x) const {
  if (!demands_[x.id].repeated || IsTiny(x)) return false;
  if (x.opcode == Opcode::kTranspose) return x.dimensions.back() != x.shape.rank() - 1;
  const bool is_slice = x.opcode == Opcode::kSlice || x.opcode == Opcode::kDynamicSlice;
  return is_slice && ElementCount(x) >= limits_.min_stored_column && x.shape.dims().back() == 1 &&
         x.operand(0)->shape.dims().back() > 1;
}

// Whether computing it for each use costs less than storing it once and loading it for each.
bool Chooser::IsCheapToRepeat(const Instruction& instruction, const Expression& expression) const {
  const int64_t elements = ElementCount(instruction);
  if (elements == 1) return expression.work <= limits_.max_repeated_scalar_work;
  if (demands_[instruction.id].repeated) {
    const bool is_index_arithmetic =
        expression.reads == 0 || (IsInteger(instruction.type()) && !expression.has_floats &&
                                  instruction.opcode != Opcode::kPad);
    return expression.work == 0 ||
           (instruction.opcode == Opcode::kPad && expression.work <= limits_.max_repadded_work) ||
           (is_index_arithmetic && expression.work <= limits_.max_rebroadcast_work);
  }
  return expression.work <= limits_.max_repeated_work &&
         100 * expression.reads <=
             static_cast<double>(limits_.max_repeated_read_percent * elements);
}

// As a function of all pairs of some points is.
bool Chooser::IsTooLargeToKeep(const Instruction& instruction, const Expression& expression) const {
  return instruction.shape.byte_size() >= limits_.min_recomputed_bytes &&
         !demands_[instruction.id].repeated && expression.work <= limits_.max_recomputed_work &&
         expression.reads * static_cast<double>(limits_.min_recomputed_growth) <=
             static_cast<double>(ElementCount(instruction));
}

bool Chooser::IsWorthInlining(const Instruction& instruction, const Expression& expression) const {
  if (expression.size > limits_.max_expression_size ||
      WouldReadAfterUpdate(instruction, expression) || IsWorthLayingOut(instruction)) {
    return false;
  }
  if (IsFree(instruction) || instruction.operands.empty()) return true;

  const Demand& demand = demands_[instruction.id];
  if (demand.in_memory) return false;
  if (demand.one_by_one && expression.work > limits_.max_scattered_work) return false;
  if (demand.copies > 1 && demand.copies * expression.size > limits_.max_unrolled_size)
    return false;
  // Choosing between parts in a loop computes them all.
  if (instruction.opcode == Opcode::kConcatenate && !IsTiny(instruction) &&
      expression.work > limits_.max_joined_work) {
    return false;
  }
  const bool is_computed_once =
      demand.uses <= 1 && (!demand.repeated || ElementCount(instruction) == 1);
  return is_computed_once || IsCheapToRepeat(instruction, expression) ||
         IsTooLargeToKeep(instruction, expression);
}

void Chooser::Choose(const Instruction& instruction) {
  Storage& storage = storage_[instruction.id];
  const Demand& demand = demands_[instruction.id];
  storage.last_user = demand.last_user;
  if (!IsFusible(instruction, target_)) {
    storage.opaque = true;
    return;
  }
  const Expression& expression = expressions_[instruction.id] = ExpressionOf(instruction);
  if (instruction.shape.is_tuple()) {  // Its elements are stored in its place.
    storage.inlined = true;
    return;
  }
  storage.inlined = !HasOwnLoops(instruction) && IsWorthInlining(instruction, expression);
  if (storage.inlined && !demand.in_memory) return;

  // A constant has a buffer already, and a reshape shares its operand's.
  storage.opaque = instruction.opcode == Opcode::kConstant ||
                   (instruction.opcode == Opcode::kReshape && demand.in_memory);
  if (storage.opaque) return;
  storage.stored = true;
  // Only what is computed from little or nothing beats a load of its buffer.
  storage.inlined &= instruction.opcode == Opcode::kBroadcast || instruction.operands.empty();
}

}  // namespace

bool IsFusible(const Instruction& instruction, const TargetDescription& target) {
  const PassTuning::Fusion& limits = target.tuning.fusion;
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
             instruction.shape.element_count() <= limits.max_tiny_elements;
    case Opcode::kConcatenate:
      return instruction.operand_count() <= limits.max_joined_parts ||
             instruction.shape.element_count() <= limits.max_tiny_elements;
    case Opcode::kConvolution:
      return !target.library_takes(instruction);
    case Opcode::kGetTupleElement:
      return instruction.operand(0)->opcode != Opcode::kGetTupleElement &&
             IsFusible(*instruction.operand(0), target);
    default:
      return IsView(instruction) ||
             (IsElementwise(instruction.opcode) && instruction.shape.is_array());
  }
}

std::vector<Storage> ChooseStorage(const Computation& computation,
                                   const TargetDescription& target) {
  return Chooser(computation, target).Run();
}

}  // namespace hlod
