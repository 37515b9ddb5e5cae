#include "compiler/analysis/loop_analysis.h"

#include "compiler/analysis/stage.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

const Instruction* TupleOperand(const Instruction* tuple, int64_t element) {
  return tuple->opcode == Opcode::kTuple ? tuple->operand(element) : nullptr;
}

bool IsPassedThrough(const Instruction& loop, int64_t element) {
  const Instruction* root = loop.called[0]->root();
  if (root->opcode == Opcode::kParameter) return true;
  return root->opcode == Opcode::kTuple && StateElementOf(root->operand(element)) == element;
}

// Requires an integer scalar, or null.
std::optional<__int128> AsConstant(const Instruction* value) {
  if (value == nullptr || value->opcode != Opcode::kConstant) return std::nullopt;
  if (IsUnsigned(value->type())) return value->literal().GetBits(0);
  return value->literal().GetInt(0);
}

// a < b is b > a.
Direction Mirrored(Direction direction) {
  switch (direction) {
    case Direction::kLt:
      return Direction::kGt;
    case Direction::kLe:
      return Direction::kGe;
    case Direction::kGt:
      return Direction::kLt;
    case Direction::kGe:
      return Direction::kLe;
    default:
      return direction;
  }
}

std::optional<CounterTest> AsCounterTest(const Instruction& loop, const Instruction* compare) {
  if (compare->opcode != Opcode::kCompare) return std::nullopt;
  for (const int side : {0, 1}) {
    const std::optional<int64_t> element = StateElementOf(compare->operand(side));
    const std::optional<int64_t> step = element ? StepOf(loop, *element) : std::nullopt;
    if (!element || !step) continue;
    const Instruction* bound = compare->operand(1 - side);
    const std::optional<int64_t> carried = StateElementOf(bound);
    if (carried ? !IsPassedThrough(loop, *carried) : bound->opcode != Opcode::kConstant) continue;
    const Direction direction = compare->attributes().direction;
    return CounterTest{.element = *element,
                       .type = bound->type(),
                       .step = *step,
                       .direction = side == 0 ? direction : Mirrored(direction),
                       .bound = bound,
                       .is_whole_condition = compare == loop.called[1]->root()};
  }
  return std::nullopt;
}

bool Fits(ElementType type, __int128 value) {
  const __int128 span = __int128{1} << BitWidth(type);
  const __int128 lowest = IsSigned(type) ? -span / 2 : 0;
  return lowest <= value && value < lowest + span;
}

// The value in one iteration of an integer scalar that is a sum of counters and constants, if
// nothing wraps around. It is then linear in the iteration's number.
std::optional<__int128> LinearValue(const Instruction& loop, const Instruction* x, int64_t trip,
                                    int depth = 0) {
  constexpr int kMaxDepth = 6;
  if (!IsInteger(x->type()) || depth > kMaxDepth) return std::nullopt;
  auto operand = [&](int64_t i) { return LinearValue(loop, x->operand(i), trip, depth + 1); };
  std::optional<__int128> value = AsConstant(x);
  if (const std::optional<int64_t> element = StateElementOf(x)) {
    const std::optional<__int128> first = AsConstant(TupleOperand(loop.operand(0), *element));
    const std::optional<int64_t> step = StepOf(loop, *element);
    if (first && step) value = *first + __int128{trip} * *step;
  } else if (x->opcode == Opcode::kConvert) {
    value = operand(0);
  } else if (x->opcode == Opcode::kAdd || x->opcode == Opcode::kSubtract) {
    const std::optional<__int128> a = operand(0);
    const std::optional<__int128> b = operand(1);
    if (a && b) value = x->opcode == Opcode::kAdd ? *a + *b : *a - *b;
  }
  return value && Fits(x->type(), *value) ? value : std::nullopt;
}

}  // namespace

std::optional<int64_t> StateElementOf(const Instruction* value) {
  if (value->opcode != Opcode::kGetTupleElement) return std::nullopt;
  if (value->operand(0)->opcode != Opcode::kParameter) return std::nullopt;
  return value->number;
}

std::vector<bool> PassedThroughElements(const Instruction& loop) {
  std::vector<bool> passed(loop.shape.elements().size());
  for (int64_t i = 0; i < std::ssize(passed); ++i) passed[i] = IsPassedThrough(loop, i);
  return passed;
}

std::optional<int64_t> StepOf(const Instruction& loop, int64_t element) {
  const Instruction* next = TupleOperand(loop.called[0]->root(), element);
  if (next == nullptr || !IsInteger(next->type()) || next->shape.rank() > 0) return std::nullopt;
  const bool adds = next->opcode == Opcode::kAdd;
  if (!adds && next->opcode != Opcode::kSubtract) return std::nullopt;
  const int side = adds && next->operand(0)->opcode == Opcode::kConstant ? 1 : 0;
  const Instruction* constant = next->operand(1 - side);
  if (StateElementOf(next->operand(side)) != element || constant->opcode != Opcode::kConstant) {
    return std::nullopt;
  }
  const uint64_t bits = constant->literal().GetBits(0);
  return SignExtend(adds ? bits : -bits, BitWidth(next->type()));
}

std::optional<int64_t> CounterTest::Trips(__int128 first, __int128 bound_value) const {
  // Measured in the direction in which the counter moves.
  const __int128 stride = step < 0 ? -__int128{step} : step;
  const __int128 distance = step < 0 ? first - bound_value : bound_value - first;
  __int128 trips = 0;
  switch (step < 0 ? Mirrored(direction) : direction) {
    case Direction::kLt:
      if (distance <= 0) return 0;
      if (stride == 0) return std::nullopt;
      trips = (distance + stride - 1) / stride;
      break;
    case Direction::kLe:
      if (distance < 0) return 0;
      if (stride == 0) return std::nullopt;
      trips = distance / stride + 1;
      break;
    case Direction::kNe:
      if (distance == 0) return 0;
      if (stride == 0 || distance < 0 || distance % stride != 0) return std::nullopt;
      trips = distance / stride;
      break;
    case Direction::kEq:
      if (distance != 0) return 0;
      if (stride == 0) return std::nullopt;
      return 1;
    case Direction::kGt:
      return distance >= 0 ? std::optional<int64_t>(0) : std::nullopt;
    case Direction::kGe:
      return distance > 0 ? std::optional<int64_t>(0) : std::nullopt;
  }
  if (!Fits(type, first + trips * step) || trips > INT64_MAX) return std::nullopt;
  return static_cast<int64_t>(trips);
}

std::optional<CounterTest> CounterTestOf(const Instruction& loop) {
  constexpr size_t kMaxTermsSearched = 16;
  std::vector<const Instruction*> terms = {loop.called[1]->root()};
  for (size_t i = 0; i < terms.size() && i < kMaxTermsSearched; ++i) {
    const Instruction* term = terms[i];
    if (std::optional<CounterTest> test = AsCounterTest(loop, term)) return test;
    if (term->opcode == Opcode::kAnd) {
      terms.insert(terms.end(), term->operands.begin(), term->operands.end());
    }
  }
  return std::nullopt;
}

std::optional<int64_t> TripCount(const Instruction& loop) {
  const Instruction* initial = loop.operand(0);
  auto at_start = [&](const Instruction* value) {
    const std::optional<int64_t> element = StateElementOf(value);
    return AsConstant(element ? TupleOperand(initial, *element) : value);
  };
  if (at_start(loop.called[1]->root()) == 0) return 0;
  const std::optional<CounterTest> test = CounterTestOf(loop);
  if (!test) return std::nullopt;
  const std::optional<__int128> first = AsConstant(TupleOperand(initial, test->element));
  const std::optional<__int128> bound = at_start(test->bound);
  if (!first || !bound) return std::nullopt;
  const std::optional<int64_t> trips = test->Trips(*first, *bound);
  return test->is_whole_condition || trips == 0 ? trips : std::nullopt;
}

bool CountsIterations(const Instruction& loop, int64_t trips, const Instruction* index) {
  const std::optional<__int128> first = LinearValue(loop, index, 0);
  const std::optional<__int128> last = LinearValue(loop, index, trips - 1);
  return (first == 0 && last == trips - 1) || (first == trips - 1 && last == 0);
}

std::optional<int64_t> FusedTripCount(Instruction loop) {
  Module scratch;
  for (Computation*& callee : loop.called) {
    callee = scratch.AddCopyOf(*callee);
    Rewrite(*callee, [](Instruction& each, Rewriter& b) {
      const bool scalar = IsLoopFusion(each) && each.shape.is_array() && each.shape.rank() == 0;
      return scalar ? b.Inline(*each.called[0], each.operands) : nullptr;
    });
  }
  return TripCount(loop);
}

}  // namespace hlod
