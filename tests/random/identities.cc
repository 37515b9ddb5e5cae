// Inexact arithmetic. The interpreter rounds otherwise than generated code may, but both must give
// one expression one value, wherever it stands and whatever stands around it.

#include <algorithm>
#include <utility>

#include "compiler/rewrite/formula.h"
#include "tests/random/generator.h"

namespace hlod {

using enum ElementType;

// A random expression of two arrays of the same sizes and a square matrix, which can be built many
// times. Its values stay finite.
class Generator::InexactFormula {
 public:
  explicit InexactFormula(Generator& generator) : generator_(generator) {
    for (int64_t n = generator.Between(1, 4); n > 0; --n) steps_.push_back(generator.Below(kKinds));
    axis_ = generator.Below(6);
  }

  // With `onlookers`, some of the values on the way get further users, which are added to it.
  Instruction* Build(Builder& f, Builder::Operands inputs,
                     Instruction::List* onlookers = nullptr) const {
    Term x = {&f, inputs[0]};
    const Term y = {&f, inputs[1]};
    auto seen = [&](Term value) {
      if (onlookers != nullptr && generator_.OneIn(2))
        onlookers->push_back(generator_.OneIn(2) ? value : value.Apply(Opcode::kCosine));
      return value;
    };
    for (const int64_t step : steps_) x = seen(Step(step, x, seen(x * y), inputs[2]));
    return x;
  }

 private:
  static constexpr int64_t kKinds = 10;

  Term Step(int64_t kind, Term x, Term product, Instruction* matrix) const {
    Builder& f = *x.builder;
    const Dims& dims = x->shape.dims();
    const int64_t rank = std::ssize(dims);
    auto sum = [&](Term terms, const Dims& along) {
      Instruction* total = f.Reduce(terms, f.Int(x->type(), 0), along, Adder(x->type()));
      return x.With(f.Broadcast(total, dims, OtherDims(rank, along)));
    };
    switch (kind) {
      case 0:
        return product + x;
      case 1:
        return x * x + product;
      case 2:
        return x - product;
      case 3:
        return (product + 0.3)
            .Apply(Opcode::kTanh)
            .Apply(Opcode::kExponential)
            .Apply(Opcode::kPower, 1.5);
      case 4:
        return x + sum(product, {axis_ % rank}).Apply(Opcode::kSine);
      case 5:
        return x * sum(x, {rank - 1}).Apply(Opcode::kSine);
      case 6:
        return x + sum(product, Sequence(1 + axis_ % rank)).Apply(Opcode::kSine);
      case 7:
        return x.With(f.Dot(x, matrix, {{}, {}, {rank - 1}, {axis_ % 2}})).Apply(Opcode::kSine);
      default:
        return RunningSum(kind == 8 ? x : product, axis_ % rank).Apply(Opcode::kSine);
    }
  }

  Term RunningSum(Term x, int64_t dim) const {
    const int64_t size = x->shape.dim(dim);
    if (size * x->shape.element_count() > 1'000'000) return x;  // Too slow for the interpreter.
    Instruction* scan =
        x.builder->Add(Opcode::kReduceWindow, x->shape, {x, x.builder->Int(x->type(), 0)});
    scan->mutable_attributes().window.resize(x->shape.rank());
    scan->mutable_attributes().window[dim] = {.size = size, .pad_low = size - 1};
    scan->called = {Adder(x->type())};
    return x.With(scan);
  }

  Computation* Adder(ElementType type) const {
    return AddReducer(generator_.case_.module, Opcode::kAdd, type);
  }

  Generator& generator_;
  Dims steps_;
  int64_t axis_;
};

// The inputs of an InexactFormula, or none if they would be too large.
std::vector<Instruction*> Generator::InexactArrays() {
  const Dims dims = DrawDims(Between(1, 3));
  if (scope_->depth > 0 || Product(dims) == 0 ||
      dims.back() * std::max(dims.back(), Product(dims)) > 1'000'000)
    return {};
  const ElementType type = OneOf({kF32, kF32, kF32, kF64, kBF16});
  auto draw = [&](const Dims& sizes) -> Instruction* {
    // As a view, it tempts a schedule to run along another axis.
    const Dims order =
        OneIn(3) ? Shuffled(Sequence(std::ssize(sizes))) : Sequence(std::ssize(sizes));
    const Term whole = {&b(),
                        SmallWholes({type, Pick(sizes, InversePermutation(order))}).instruction};
    return b().Transpose(whole * 0.1234 + 0.0321, order);
  };
  return {draw(dims), draw(dims), draw({dims.back(), dims.back()})};
}

void Generator::Require(Instruction* holds) {
  Instruction* all = b().Reduce(holds, b().Int(kPred, 1), Sequence(holds->shape.rank()),
                                AddReducer(case_.module, Opcode::kAnd, kPred));
  all->name = kTrueName;
  named_results_.push_back(all);
}

// One copy stands behind a barrier or in a branch, and the other outside.
void Generator::TwinAcrossBoundary() {
  const std::vector<Instruction*> inputs = InexactArrays();
  if (inputs.empty()) return;
  const InexactFormula formula(*this);
  Instruction::List onlookers;
  Instruction* outside = formula.Build(b(), inputs, &onlookers);
  Instruction* tuple = b().Tuple(inputs);
  Instruction* twin = nullptr;
  if (OneIn(2)) {
    twin = formula.Build(b(), b().Leaves(b().Add(Opcode::kOptBarrier, tuple->shape, {tuple})));
  } else {
    Instruction branching(Opcode::kConditional, outside->shape,
                          {Like(Shape::Scalar(kPred)).instruction, tuple, tuple});
    for (int n = 0; n < 2; ++n) {
      Builder branch(*case_.module.AddComputation("twin"));
      branch.computation().set_root(
          formula.Build(branch, branch.Leaves(branch.Parameter(0, tuple->shape))));
      branching.called.push_back(&branch.computation());
    }
    twin = b().Add(std::move(branching));
  }
  Require(b().Compare(Direction::kEq, outside, twin));
  for (Instruction* each : onlookers) Require(b().Unary(Opcode::kIsFinite, each));
}

// As after vmap, a loop's test stands in the body too. Here the body keeps its value for the next
// test to compare with its own, and the loop stops early if they differ.
void Generator::TwinInLoopTest() {
  constexpr int64_t kTrips = 3;
  const std::vector<Instruction*> inputs = InexactArrays();
  if (inputs.empty()) return;
  const InexactFormula formula(*this);
  Instruction* initial =
      b().Tuple({inputs[0], inputs[1], inputs[2], formula.Build(b(), inputs), b().Int(kS32, 0)});
  auto all = [&](Builder& f, Instruction* holds) {
    return f.Reduce(holds, f.Int(kPred, 1), Sequence(holds->shape.rank()),
                    AddReducer(case_.module, Opcode::kAnd, kPred));
  };
  Builder test(*case_.module.AddComputation("agrees"));
  std::vector<Instruction*> state = test.Leaves(test.Parameter(0, initial->shape));
  Instruction* agrees =
      all(test, test.Compare(Direction::kEq, formula.Build(test, state), state[3]));
  test.computation().set_root(test.Binary(
      Opcode::kAnd, agrees, test.Compare(Direction::kLt, state[4], test.Int(kS32, kTrips))));

  Builder body(*case_.module.AddComputation("moves_on"));
  state = body.Leaves(body.Parameter(0, initial->shape));
  if (!OneIn(4))
    state[0] = body.Unary(Opcode::kSine, body.Binary(Opcode::kAdd, state[0], state[1]));
  Instruction::List onlookers;
  state[3] = formula.Build(body, state, &onlookers);
  Instruction* step = body.Int(kS32, 1);
  for (Instruction* each : onlookers)
    step = body.Binary(Opcode::kAnd, step,
                       body.Convert(all(body, body.Unary(Opcode::kIsFinite, each)), kS32));
  state[4] = body.Binary(Opcode::kAdd, state[4], step);
  body.computation().set_root(body.Tuple(state));
  Instruction* trips =
      b().GetTupleElement(b().While(initial, &test.computation(), &body.computation()), 4);
  Require(b().Compare(Direction::kEq, trips, b().Int(kS32, kTrips)));
}

// Fusion computes x both for its maximum and for the difference, which is zero somewhere.
void Generator::MaximumIsAmongElements() {
  const std::vector<Instruction*> inputs = InexactArrays();
  if (inputs.empty()) return;
  const Term x = Term{&b(), InexactFormula(*this).Build(b(), inputs)} * 1.7;
  const Dims along = {Below(x->shape.rank())};
  auto maximum = [&](Term terms) {
    return x.With(b().Reduce(terms, b().Constant(Literal::Lowest(x->type())), along,
                             AddReducer(case_.module, Opcode::kMaximum, x->type())));
  };
  Instruction* spread =
      b().Broadcast(maximum(x), x->shape.dims(), OtherDims(x->shape.rank(), along));
  Require(maximum(x - spread).Is(Direction::kEq, 0));
}

}  // namespace hlod
