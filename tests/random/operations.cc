// The choice of an operation, and the elementwise ones.

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/rewrite/patterns.h"
#include "tests/random/generator.h"

namespace hlod {

using enum ElementType;

void Generator::AddOperation() {
  using G = Generator;
  // The first few keep scalars scalar.
  constexpr size_t kOnScalars = 6;
  static constexpr std::pair<void (G::*)(), int> kWeights[] = {
      {&G::Arithmetic, 20},
      {&G::Unary, 4},
      {&G::Bitwise, 5},
      {&G::Comparison, 7},
      {&G::While, 4},
      {&G::Conditional, 2},
      {&G::Conversion, 6},
      {&G::MathFunction, 2},
      {&G::Rearrange, 10},
      {&G::Resize, 9},
      {&G::Update, 6},
      {&G::GatherOrScatter, 5},
      {&G::Reduce, 8},
      {&G::Window, 3},
      {&G::Sort, 2},
      {&G::Dot, 5},
      {&G::Convolution, 2},
      {&G::Normalize, 3},
      {&G::Map, 2},
      {&G::MaskedLoop, 1},
      {&G::Pairwise, 1},
      {&G::JoinSlices, 1},
      {&G::ReduceTwoArrays, 2},
      {&G::Histogram, 1},
      {&G::SumOfProducts, 1},
      {&G::Stacks, 2},
      {&G::ChangedRows, 2},
      {&G::Stencil, 1},
      {&G::PowerIteration, 1},
      {&G::SumOrChoiceOfUpdates, 3},
      {&G::OneHot, 1},
      {&G::GroupedScores, 1},
      {&G::Bitcast, 1},
      {&G::Fourier, 1},
      {&G::RandomBits, 1},
      {&G::TriangularSolve, 1},
      {&G::Feed, 2},
      {&G::DynamicSizes, 2},
      {&G::TwinAcrossBoundary, 3},
      {&G::TwinInLoopTest, 2},
      {&G::MaximumIsAmongElements, 1},
  };
  int total = 0;
  for (const auto& [add, weight] :
       absl::MakeSpan(kWeights).subspan(0, in_map_ ? kOnScalars : SIZE_MAX)) {
    total += weight;
  }
  int64_t choice = Below(total);
  for (const auto& [add, weight] : kWeights) {
    choice -= weight;
    if (choice >= 0) continue;
    (this->*add)();
    return;
  }
}

void Generator::Arithmetic() {
  Value x = Any();
  if (x.type() == kPred || x.type() == kF8E8M0Fnu) x = Converted(x, OneOf({kS32, kF32}));
  Value y = Like(x.shape());
  Opcode opcode = OneOf({Opcode::kAdd, Opcode::kAdd, Opcode::kSubtract, Opcode::kMultiply,
                         Opcode::kMultiply, Opcode::kMaximum, Opcode::kMinimum});
  if (IsInteger(x.type()) && OneIn(5))
    opcode = OneOf({Opcode::kDivide, Opcode::kRemainder, Opcode::kPower});
  if (IsComplex(x.type()) && (opcode == Opcode::kMaximum || opcode == Opcode::kMinimum))
    opcode = Opcode::kAdd;
  const double limit = ExactLimit(x.type());
  double bound = std::max(x.bound, y.bound);
  if (opcode == Opcode::kMultiply) {
    const double terms = IsComplex(x.type()) ? 2 : 1;
    if (!(terms * x.bound * y.bound <= limit)) {
      x = Bounded(x, std::sqrt(limit / terms));
      y = Bounded(y, std::sqrt(limit / terms));
    }
    bound = terms * x.bound * y.bound;
  } else if (opcode == Opcode::kAdd || opcode == Opcode::kSubtract) {
    if (x.bound + y.bound > limit && !(IsWideFloat(x.type()) && OneIn(2))) {
      x = Bounded(x, limit / 2);
      y = Bounded(y, limit / 2);
    }
    bound = x.bound + y.bound;
  }
  if (OneIn(2)) std::swap(x, y);
  Keep({b().Binary(opcode, x.instruction, y.instruction), bound <= limit ? bound : kUnbounded});
}

void Generator::Unary() {
  const Value x = Any();
  if (x.type() == kF8E8M0Fnu) return;
  Opcode opcode = OneOf({Opcode::kNegate, Opcode::kAbs, Opcode::kSign});
  if (IsFloat(x.type()) && OneIn(3))
    opcode = OneOf({Opcode::kFloor, Opcode::kCeil, Opcode::kRoundNearestEven, Opcode::kIsFinite});
  if (IsInteger(x.type()) && OneIn(2))
    opcode = OneOf({Opcode::kNot, Opcode::kPopcnt, Opcode::kCountLeadingZeros});
  if (IsComplex(x.type())) opcode = OneOf({Opcode::kNegate, Opcode::kReal, Opcode::kImag});
  if (x.type() == kPred) opcode = Opcode::kNot;
  if (OneIn(8)) opcode = OneOf({Opcode::kCopy, Opcode::kOptBarrier});
  Keep({b().Unary(opcode, x.instruction), std::max(x.bound, 1.0)});
}

void Generator::Bitwise() {
  Value x = Any();
  if (!IsInteger(x.type()) && x.type() != kPred) x = Converted(x, OneOf({kS32, kU32, kS8, kU64}));
  Opcode opcode = OneOf({Opcode::kAnd, Opcode::kOr, Opcode::kXor});
  if (x.type() != kPred && OneIn(2)) {
    opcode = OneOf({Opcode::kShiftLeft, Opcode::kShiftRightArithmetic, Opcode::kShiftRightLogical});
  }
  Keep({b().Binary(opcode, x.instruction, Like(x.shape()).instruction)});
}

void Generator::Comparison() {
  Value x = Any();
  Value y = Like(x.shape());
  if (!IsComplex(x.type()) && OneIn(5)) {
    const Value high = Like(OneIn(2) ? x.shape() : Shape::Scalar(x.type()));
    Keep({b().Add(Opcode::kClamp, x.shape(), {y.instruction, x.instruction, high.instruction}),
          std::max({x.bound, y.bound, high.bound})});
    return;
  }
  const bool total_order = IsFloat(x.type()) && OneIn(5);
  if (total_order) {
    x = WithoutNans(x, NAN);
    y = WithoutNans(y, NAN);
  }
  const auto direction = static_cast<Direction>(Below(IsComplex(x.type()) ? 2 : 6));
  Instruction* holds = b().Compare(direction, x.instruction, y.instruction);
  holds->mutable_attributes().total_order = total_order;
  if (OneIn(4)) Keep({holds});
  if (OneIn(2)) x = Like({DrawType(), x.dims()});
  y = Like(x.shape());
  Keep({b().Select(holds, x.instruction, y.instruction), std::max(x.bound, y.bound)});
}

void Generator::Conversion() {
  Value x = Any();
  if (IsFloat(x.type()) && BitWidth(x.type()) >= 16 && OneIn(5)) {
    Instruction* reduced = b().Unary(Opcode::kReducePrecision, x.instruction);
    reduced->mutable_attributes().exponent_bits = static_cast<int>(Between(3, 8));
    reduced->mutable_attributes().mantissa_bits = static_cast<int>(Between(0, 11));
    Keep({reduced});
  } else if ((IsFloat(x.type()) || IsInteger(x.type())) && BitWidth(x.type()) != 6 && OneIn(4)) {
    const int from = BitWidth(x.type());
    int to = OneOf({from, from, 8, 16, 32, 4});
    if (to > from && (x.rank() == 0 || x.dims().back() != to / from)) to = from;
    if (to < from && x.shape().element_count() * (from / to) > max_elements_) to = from;
    Keep({b().BitcastConvert(WithoutNans(x, 1).instruction, IntegerType(to, OneIn(2)))});
  } else {
    Keep(Converted(x, DrawType()));
  }
}

// For whole numbers up to 8, none of these is within many ULP of where the result steps.
void Generator::MathFunction() {
  const Value x = Bounded(Converted(Any(), OneOf({kF32, kF32, kF64})), 8);
  Instruction* y = nullptr;
  if (OneIn(4)) {
    y = b().Binary(OneOf({Opcode::kDivide, Opcode::kAtan2}), x.instruction,
                   Bounded(Like(x.shape()), 8).instruction);
  } else {
    y = b().Unary(
        OneOf({Opcode::kExponential, Opcode::kLog, Opcode::kTanh, Opcode::kSine, Opcode::kCosine,
               Opcode::kSqrt, Opcode::kRsqrt, Opcode::kLogistic, Opcode::kErf, Opcode::kCbrt,
               Opcode::kLogPlusOne, Opcode::kExponentialMinusOne, Opcode::kTan}),
        x.instruction);
  }
  y = b().Binary(Opcode::kAdd, b().Binary(Opcode::kMultiply, y, b().Full(x.shape(), 8)),
                 b().Full(x.shape(), 0.4142));
  Keep(Bounded({b().Unary(Opcode::kFloor, y)}, 50));
}

}  // namespace hlod
