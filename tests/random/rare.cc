// Operations that have a pass or a library routine of their own.

#include <algorithm>
#include <utility>

#include "compiler/rewrite/patterns.h"
#include "tests/random/generator.h"

namespace hlod {

using enum ElementType;

// Finite, and from -8 to 7.
Generator::Value Generator::SmallWholes(const Shape& shape) {
  return {b().Convert(Like(shape.WithType(kS4)).instruction, shape.type()), 8};
}

// One update in each line of a constant array, and then a pass over all of it.
void Generator::OneHot() {
  const Shape shape(OneOf({kF32, kBF16, kS32}), DrawDims(Between(1, 3)));
  if (shape.element_count() == 0) return;
  const int64_t along = Below(shape.rank());
  const Dims across = OtherDims(shape.rank(), {along});
  const Dims lines = Pick(shape.dims(), across);
  Instruction scatter(Opcode::kScatter, shape,
                      {b().FullInt(shape, Below(3)), Index(shape.dim(along) - 1, lines),
                       SmallWholes({shape.type(), lines}).instruction});
  scatter.mutable_attributes().indexing = {.collapsed = {along},
                                           .index_map = {along},
                                           .operand_batching = across,
                                           .indices_batching = Sequence(std::ssize(lines)),
                                           .index_vector_dim = std::ssize(lines)};
  scatter.called = {
      AddReducer(case_.module, OneOf({Opcode::kAdd, Opcode::kMaximum}), shape.type())};
  Keep({b().Unary(Opcode::kNegate, b().Add(std::move(scatter))), 16});
}

// As attention has them where several heads share their keys.
void Generator::GroupedScores() {
  const int64_t groups = Between(1, 3);
  const int64_t depth = Between(1, 3);
  Instruction* queries =
      SmallWholes({kF32, {groups, Between(3, 9), Between(2, 3), depth}}).instruction;
  Instruction* keys = SmallWholes({kF32, {groups, Between(3, 9), depth}}).instruction;
  Keep({b().Transpose(b().Dot(queries, keys, {{0}, {0}, {3}, {2}}), {0, 2, 1, 3}), 256});
}

void Generator::Bitcast() {
  const Value x = Any();
  if (BitWidth(x.type()) < 8) return;
  Instruction* laid_out = b().Add(Opcode::kCopy, x.shape(), {x.instruction});
  laid_out->shape.set_minor_to_major(Shuffled(Sequence(x.rank())));
  Shape shape(x.type(), OneIn(4) ? Dims{x.shape().element_count()} : Shuffled(x.dims()));
  shape.set_minor_to_major(Shuffled(Sequence(shape.rank())));
  Instruction* cast = b().Add(Opcode::kBitcast, shape, {laid_out});
  Keep({b().Add(Opcode::kCopy, {x.type(), shape.dims()}, {cast}), x.bound});
}

// The circular convolution of whole numbers is whole, so rounding takes the transforms' error away.
void Generator::Fourier() {
  const Dims dims = DrawDims(Between(1, 3));
  const Dims lengths(dims.end() - Between(1, std::ssize(dims)), dims.end());
  if (Product(dims) == 0 || Product(dims) * std::ranges::max(lengths) > 400'000) return;
  const bool is_real = OneIn(2);
  const ElementType real = Product(lengths) > 256 || OneIn(3) ? kF64 : kF32;
  const ElementType complex = real == kF64 ? kC128 : kC64;
  const Shape signal(is_real ? real : complex, dims);
  Dims bins = dims;
  if (is_real) bins.back() = bins.back() / 2 + 1;
  auto transform = [&](FftType type, Instruction* x, const Shape& shape) {
    Instruction* fft = b().Add(Opcode::kFft, shape, {x});
    fft->mutable_attributes().fft_type = type;
    fft->mutable_attributes().sizes = lengths;
    return fft;
  };
  auto spectrum = [&] {
    return transform(is_real ? FftType::kRfft : FftType::kFft, SmallWholes(signal).instruction,
                     {complex, bins});
  };
  Instruction* first = spectrum();
  Instruction* product = b().Binary(Opcode::kMultiply, first, spectrum());
  Instruction* result = transform(is_real ? FftType::kIrfft : FftType::kIfft, product, signal);
  result =
      b().Unary(Opcode::kRoundNearestEven, is_real ? result : b().Unary(Opcode::kReal, result));
  Keep({b().Convert(result, kS32)});
}

void Generator::RandomBits() {
  if (scope_->depth == 0 && OneIn(3)) {
    const Shape shape(OneOf({kS32, kU8, kS64}), DrawDims(Between(0, 2)));
    Instruction* low = b().Int(shape.type(), 1);
    Keep({b().Add(Opcode::kRng, shape, {low, b().Int(shape.type(), 100)})});
    return;
  }
  const auto algorithm =
      OneOf({RngAlgorithm::kDefault, RngAlgorithm::kThreeFry, RngAlgorithm::kPhilox});
  const Value state = Like({kU64, {algorithm == RngAlgorithm::kThreeFry ? 2 : Between(2, 3)}});
  const Shape bits(OneOf({kU8, kU16, kU32, kU32, kU64}), DrawDims(Between(0, 3)));
  Instruction* drawn =
      b().Add(Opcode::kRngBitGenerator, Shape::Tuple({state.shape(), bits}), {state.instruction});
  drawn->mutable_attributes().rng_algorithm = algorithm;
  for (Instruction* leaf : b().Leaves(drawn)) Keep({leaf});
}

// With ones on the diagonal nothing is divided, and each row is at most 9 times the last.
void Generator::TriangularSolve() {
  const int64_t rows = Between(1, 6);
  const Dims batch = OneIn(2) ? Dims{} : Dims{Between(1, 3)};
  const ElementType type = OneOf({kF32, kF64});
  const bool left_side = OneIn(2);
  const int64_t sides = Between(1, 20);
  const Value matrix = SmallWholes({type, Join(batch, {rows, rows})});
  const Value right =
      SmallWholes({type, Join(batch, left_side ? Dims{rows, sides} : Dims{sides, rows})});
  Instruction* solve =
      b().Add(Opcode::kTriangularSolve, right.shape(), {matrix.instruction, right.instruction});
  Attributes& options = solve->mutable_attributes();
  options.left_side = left_side;
  options.lower = OneIn(2);
  options.unit_diagonal = true;
  options.transpose_a = OneOf({TransposeMode::kNone, TransposeMode::kTranspose});
  Keep({b().Convert(solve, kS32)});
}

// What is sent is compared, in order. The infeed's numbers count on from one to the next.
void Generator::Feed() {
  Instruction* token = b().Add(Opcode::kAfterAll, Shape::Token(), {});
  const Value x = Any();
  if (OneIn(3)) {
    const Shape shape(OneOf({kS32, kF32}), x.dims());
    Keep({b().GetTupleElement(
              b().Add(Opcode::kInfeed, Shape::Tuple({shape, Shape::Token()}), {token}), 0),
          2});
  } else if (OneIn(2)) {
    b().Add(Opcode::kOutfeed, Shape::Token(), {x.instruction, token});
  } else {
    Instruction* call = b().Add(Opcode::kCustomCall, Shape::Tuple({}), {x.instruction});
    Attributes& attributes = call->mutable_attributes();
    attributes.custom_call_target = "hlod.callback";
    attributes.custom_call_has_side_effect = true;
    attributes.config = "1";
  }
}

// The interpreter too relies on pad-dynamic-dimensions, so an array with a dynamic size is checked
// against the same operations on a static slice.
void Generator::DynamicSizes() {
  if (scope_->depth > 0) return;
  const Value x = Converted(AnyOfRank(1, 3), kS32);
  const int64_t dim = Below(x.rank());
  if (x.shape().element_count() == 0) return;
  const int64_t size = Between(1, x.dims()[dim]);
  case_.arguments.push_back(Literal::FromInt(kS32, size));
  Instruction* given = b().Parameter(std::ssize(case_.arguments) - 1, Shape::Scalar(kS32));
  Instruction* bounded = b().Add(Opcode::kSetDimensionSize, x.shape(), {x.instruction, given});
  bounded->dimensions = {dim};
  bounded->shape.set_dynamic(dim, true);

  const Dims steps = {Below(7), Below(7), Below(7)};
  const Dims order = Shuffled(Sequence(x.rank()));
  const Opcode opcode = OneOf({Opcode::kAdd, Opcode::kMaximum, Opcode::kXor});
  auto compute = [&](Instruction* y) {
    for (const int64_t step : steps) {
      const Dims& dims = y->shape.dims();
      if (step == 0) y = b().Binary(Opcode::kMultiply, y, y);
      if (step == 1) y = b().Transpose(y, order);
      if (step == 2) y = b().Binary(Opcode::kSubtract, b().Reverse(y, {dim}), y);
      if (step == 3) y = b().Concatenate({y, b().Unary(Opcode::kNot, y)}, dim);
      if (step == 4) y = b().Pad(y, b().Int(kS32, 5), std::vector<PadDim>(dims.size(), {1, 2, 0}));
    }
    if (steps[0] == 5)
      y = b().Dot(y, y, {OtherDims(x.rank(), {dim}), OtherDims(x.rank(), {dim}), {dim}, {dim}});
    Instruction* identity = b().Constant(IdentityOf(opcode, kS32).value_or(Literal()));
    return b().Reduce(y, identity, Sequence(y->shape.rank()),
                      AddReducer(case_.module, opcode, kS32));
  };
  Instruction* padded = compute(bounded);
  Require(b().Compare(Direction::kEq, padded,
                      compute(b().SliceInDim(x.instruction, dim, {0, size, 1}))));
}

}  // namespace hlod
