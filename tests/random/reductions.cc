// Operations that combine many elements into one.

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/rewrite/patterns.h"
#include "tests/random/generator.h"

namespace hlod {

using enum ElementType;

namespace {

constexpr double kMaxProducts = 2e7;  // What the interpreter does in a fraction of a second.

int64_t Places(int64_t size, const WindowDim& w) {
  const int64_t dilated = size == 0 ? 0 : (size - 1) * w.base_dilation + 1;
  const int64_t room = dilated + w.pad_low + w.pad_high - ((w.size - 1) * w.window_dilation + 1);
  return room < 0 ? 0 : room / w.stride + 1;
}

}  // namespace

// Picks a reducer, and makes sure that the order of this many terms does not matter to it.
Opcode Generator::DrawReducer(Value& x, int64_t terms) {
  if (x.type() == kF8E8M0Fnu) x = Converted(x, kF32);
  if (x.type() == kPred) return OneOf({Opcode::kAnd, Opcode::kOr, Opcode::kXor});
  if (IsInteger(x.type()) && OneIn(4))
    return OneOf({Opcode::kAnd, Opcode::kOr, Opcode::kXor, Opcode::kMultiply});
  if (!IsComplex(x.type()) && OneIn(3)) return OneOf({Opcode::kMaximum, Opcode::kMinimum});
  x = ForSums(x, terms);
  x.bound *= static_cast<double>(std::max<int64_t>(terms, 1));
  return Opcode::kAdd;
}

void Generator::Reduce() {
  Value x = AnyOfRank(1, 6);
  if (OneIn(12)) return ReduceInOrder(Converted(x, kS32));
  const Dims dims = OneIn(2) ? Dims{OneIn(2) ? x.rank() - 1 : Below(x.rank())} : SomeDims(x.rank());
  if (dims.size() != 1 || IsComplex(x.type()) || x.type() == kF8E8M0Fnu || !OneIn(5)) {
    const Opcode opcode = DrawReducer(x, Product(Pick(x.dims(), dims)));
    Literal identity = IdentityOf(opcode, x.type()).value_or(Literal());
    if (opcode == Opcode::kAdd && !OneIn(4)) identity = Literal::FromInt(x.type(), 0);
    const bool is_plain = opcode == Opcode::kAdd || IsWideFloat(x.type()) || x.type() == kBF16;
    Keep({b().Reduce(x.instruction, b().Constant(identity), dims,
                     AddReducer(case_.module, opcode, x.type())),
          is_plain ? x.bound : kUnbounded});
    return;
  }
  // JAX's argmax. Among several NaNs, its result depends on the order.
  x = WithoutNans(x, 1);
  const bool is_float = IsFloat(x.type());
  const ElementType position = OneOf({kS32, kS64});
  auto argmax = [&](Builder& f, const std::vector<Instruction*>& p) {
    Instruction* wins = f.Compare(Direction::kGt, p[0], p[2]);
    if (is_float) wins = f.Binary(Opcode::kOr, wins, f.Compare(Direction::kNe, p[0], p[0]));
    Instruction* equal = f.Compare(Direction::kEq, p[0], p[2]);
    Instruction* tie = f.Binary(Opcode::kAnd, equal, f.Compare(Direction::kLt, p[1], p[3]));
    return f.Tuple(
        {f.Select(wins, p[0], p[2]), f.Select(f.Binary(Opcode::kOr, wins, tie), p[1], p[3])});
  };
  const Dims kept = Pick(x.dims(), OtherDims(x.rank(), dims));
  Instruction* reduce = b().Add(Opcode::kReduce, Shape::Tuple({{x.type(), kept}, {position, kept}}),
                                {x.instruction, b().Iota({position, x.dims()}, dims[0]),
                                 b().Constant(Literal::Lowest(x.type())), b().Int(position, 0)});
  reduce->dimensions = dims;
  reduce->called = {
      AddScalarFunction(case_.module, {x.type(), position, x.type(), position}, argmax)};
  Keep({b().GetTupleElement(reduce, 1)});
}

// 3 * a + b tells every order of the terms from every other.
void Generator::ReduceInOrder(const Value& x) {
  auto horner = [](Builder& f, const std::vector<Instruction*>& p) {
    return f.Binary(Opcode::kAdd, f.Binary(Opcode::kMultiply, p[0], f.Int(kS32, 3)), p[1]);
  };
  Keep({b().Reduce(x.instruction, b().Int(kS32, 0), SomeDims(x.rank()),
                   AddScalarFunction(case_.module, {kS32, kS32}, horner))});
}

// Many updates of a small array.
void Generator::Histogram() {
  const int64_t count = max_elements_ > 6000 ? OneOf({16'411, 32'768, 40'009}) : DrawSize();
  const int64_t bins = Between(1, 9);
  const Dims row = OneIn(3) ? Dims{Between(1, 3)} : Dims{};
  Value updates = Like({DrawType(), Join({count}, row)});
  const Opcode opcode = DrawReducer(updates, count + 1);
  Instruction* start = b().Broadcast(b().Int(updates.type(), 0), Join({bins}, row));
  Instruction* scatter = b().Add(Opcode::kScatter, start->shape,
                                 {start, Index(bins - 1, {count}), updates.instruction});
  scatter->mutable_attributes().indexing = {.window = Sequence(std::ssize(row), 1),
                                            .collapsed = {0},
                                            .index_map = {0},
                                            .index_vector_dim = 1};
  scatter->called = {AddReducer(case_.module, opcode, updates.type())};
  Keep({scatter, updates.bound});
}

void Generator::Window() {
  Value x = AnyOfRank(1, 4);
  std::vector<WindowDim> window(x.rank());
  const bool scatters = !IsComplex(x.type()) && OneIn(4);
  if (const int64_t dim = Below(x.rank()); !scatters && x.dims()[dim] > 0 && OneIn(3)) {
    window[dim].size = x.dims()[dim];
    (OneIn(3) ? window[dim].pad_high : window[dim].pad_low) = x.dims()[dim] - 1;
  } else {
    for (const int64_t each : SomeDims(x.rank())) {
      window[each] = {Between(1, 3), Between(1, 3), Below(3), Below(3)};
      if (!scatters && OneIn(4)) window[each].window_dilation = 2;
      if (!scatters && OneIn(6)) window[each].base_dilation = 2;
    }
  }
  Dims places;
  int64_t terms = 1;
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    places.push_back(Places(x.dims()[dim], window[dim]));
    terms *= window[dim].size;
  }
  if (static_cast<double>(Product(places) * terms) > kMaxProducts / 8) return;
  Instruction* result = nullptr;
  if (scatters) {
    if (x.type() == kPred || ExactLimit(x.type()) < 256) x = Converted(x, kF32);
    x = WithoutNans(x, 1);
    const Value source = ForSums(Like({x.type(), places}), terms);
    result = b().Add(Opcode::kSelectAndScatter, x.shape(),
                     {x.instruction, source.instruction, b().Int(x.type(), 0)});
    auto select = [](Builder& f, const std::vector<Instruction*>& p) {
      return f.Compare(Direction::kGe, p[0], p[1]);
    };
    result->called = {AddScalarFunction(case_.module, {x.type(), x.type()}, select),
                      AddReducer(case_.module, Opcode::kAdd, x.type())};
    x.bound = source.bound * static_cast<double>(terms);
  } else {
    const Opcode opcode = DrawReducer(x, terms);
    const Literal identity = IdentityOf(opcode, x.type()).value_or(Literal());
    result =
        b().Add(Opcode::kReduceWindow, {x.type(), places}, {x.instruction, b().Constant(identity)});
    result->called = {AddReducer(case_.module, opcode, x.type())};
    if (opcode != Opcode::kAdd && !IsWideFloat(x.type())) x.bound = kUnbounded;
  }
  result->mutable_attributes().window = window;
  Keep({result, x.bound});
}

void Generator::Dot() {
  Value x = AnyOfRank(1, 4);
  const Dims order = OneIn(2) ? Sequence(x.rank()) : Shuffled(Sequence(x.rank()));
  const int64_t contracted = std::min<int64_t>(OneOf({1, 1, 1, 1, 2, 0}), x.rank());
  const int64_t batched = OneIn(3) ? Between(0, x.rank() - contracted) : 0;
  DotDims dims;
  dims.lhs_batch.assign(order.begin(), order.begin() + batched);
  dims.lhs_contracting.assign(order.end() - contracted, order.end());
  const Dims free = DrawDims(OneOf({1, 1, 1, 0, 2}));
  const Dims sizes =
      Join(Pick(x.dims(), dims.lhs_batch), Pick(x.dims(), dims.lhs_contracting), free);
  const Dims places =
      OneIn(2) ? Sequence(std::ssize(sizes)) : Shuffled(Sequence(std::ssize(sizes)));
  dims.rhs_batch.assign(places.begin(), places.begin() + batched);
  dims.rhs_contracting.assign(places.begin() + batched, places.begin() + batched + contracted);
  const int64_t terms = std::max<int64_t>(Product(Pick(x.dims(), dims.lhs_contracting)), 1);
  const int64_t products = x.shape().element_count() * Product(free);
  if (static_cast<double>(products) > kMaxProducts ||
      std::max(products / terms, Product(sizes)) > 4 * max_elements_) {
    return;
  }
  if (x.type() == kPred || x.type() == kF8E8M0Fnu) x = Converted(x, kF32);
  ElementType result = x.type();
  if (IsFloat(result) && (ExactLimit(result) < static_cast<double>(8 * terms) || OneIn(8))) {
    result = result == kF64 ? kF64 : kF32;
  }
  if (IsInteger(result) && BitWidth(result) < 32 && OneIn(2)) result = kS32;
  const auto count = static_cast<double>(IsComplex(result) ? 2 * terms : terms);
  x = Bounded(x, std::sqrt(ExactLimit(result) / count));
  Value y = Like({x.type(), Pick(sizes, InversePermutation(places))});
  y = Bounded(y, std::sqrt(ExactLimit(result) / count));
  if (OneIn(4)) {
    std::swap(x, y);
    dims = {dims.rhs_batch, dims.lhs_batch, dims.rhs_contracting, dims.lhs_contracting};
  }
  Instruction* dot = b().Dot(x.instruction, y.instruction, dims);
  dot->shape = dot->shape.WithType(result);
  Keep({dot, count * x.bound * y.bound});
  for (int64_t n = Below(3); n > 0; --n) Arithmetic();
}

void Generator::Convolution() {
  const int64_t spatial = OneOf({1, 2, 2, 2, 3, 0});
  const int64_t groups = OneOf({1, 1, 1, 2, 3});
  const bool batch_groups = OneIn(4);
  const int64_t largest = max_elements_ > 10'000 ? 16 : 5;
  const int64_t features = Between(1, largest);
  Dims input = {Between(1, 3) * (batch_groups ? groups : 1),
                features * (batch_groups ? 1 : groups)};
  Dims kernel = {features, Between(1, largest) * groups};
  Dims output = {input[0] / (batch_groups ? groups : 1), kernel[1]};
  std::vector<WindowDim> window;
  for (int64_t i = 0; i < spatial; ++i) {
    window.push_back({Between(1, 3), OneOf({1, 1, 2}), OneOf({0, 1, 1, 2, -1}),
                      OneOf({0, 1, 1, 2, -1}), OneOf({1, 1, 1, 2}), OneOf({1, 1, 1, 1, 2}),
                      OneIn(6)});
    if (spatial < 3 && OneIn(4)) {  // A transposed one.
      window.back() = {.size = Between(1, 7),
                       .pad_low = Between(-1, 7),
                       .pad_high = Between(-1, 7),
                       .base_dilation = Between(2, 6),
                       .reversed = OneIn(4)};
    }
    input.push_back(Between(2, spatial == 3 ? 5 : largest + 4));
    kernel.push_back(window.back().size);
    output.push_back(Places(input.back(), window.back()));
  }
  const int64_t terms = Product(kernel) / kernel[1];
  if (static_cast<double>(Product(output) * terms) > kMaxProducts / 8) return;
  auto draw_places = [&](bool is_kernel) {
    if (OneIn(3)) return Shuffled(Sequence(spatial + 2));
    return is_kernel ? Join({spatial, spatial + 1}, Sequence(spatial))
                     : Join({0, spatial + 1}, Sequence(spatial, 1));
  };
  const Dims in = draw_places(false);
  const Dims by = draw_places(true);
  const Dims out = draw_places(false);
  auto tail = [](const Dims& places) { return Dims(places.begin() + 2, places.end()); };
  const ElementType type = OneOf({kF32, kF32, kF32, kF64, kS32, kS8, kBF16, kBF16, kC64});
  const ElementType result = type == kBF16 ? kF32 : type == kS8 && !OneIn(3) ? kS32 : type;
  const double bound = std::sqrt(ExactLimit(result) / static_cast<double>(2 * terms));
  const Value x = Bounded(Like({type, Pick(input, InversePermutation(in))}), bound);
  // Whether padding meets an infinite weight is left open.
  const Value weights = Converted(Like({kS4, Pick(kernel, InversePermutation(by))}), type);
  Instruction* convolution =
      b().Add(Opcode::kConvolution, {result, Pick(output, InversePermutation(out))},
              {x.instruction, weights.instruction});
  convolution->mutable_attributes().window = window;
  convolution->mutable_attributes().convolution = {in[0],
                                                   in[1],
                                                   tail(in),
                                                   by[0],
                                                   by[1],
                                                   tail(by),
                                                   out[0],
                                                   out[1],
                                                   tail(out),
                                                   batch_groups ? 1 : groups,
                                                   batch_groups ? groups : 1};
  Keep({convolution, static_cast<double>(16 * terms) * x.bound});
}

// The chain of a softmax or a layer norm: reduce, broadcast back, combine.
void Generator::Normalize() {
  Value x = AnyOfRank(1, 4);
  if (!IsWideFloat(x.type())) x = Converted(x, kF32);
  const int64_t dim = OneIn(4) ? Below(x.rank()) : x.rank() - 1;
  auto spread = [&](Opcode opcode, Instruction* value) {
    Instruction* identity = b().Constant(IdentityOf(opcode, x.type()).value_or(Literal()));
    Instruction* total =
        b().Reduce(value, identity, {dim}, AddReducer(case_.module, opcode, x.type()));
    return b().Broadcast(total, x.dims(), OtherDims(x.rank(), {dim}));
  };
  const bool is_softmax = scope_->depth == 0 && x.dims()[dim] <= 1024 && OneIn(2);
  x = is_softmax ? Bounded(x, 8) : ForSums(x, 4 * x.dims()[dim] + 2);
  Instruction* centred =
      b().Binary(Opcode::kSubtract, x.instruction, spread(Opcode::kMaximum, x.instruction));
  if (is_softmax) {
    Instruction* weights = b().Unary(Opcode::kExponential, centred);
    named_results_.push_back(b().Binary(Opcode::kDivide, weights, spread(Opcode::kAdd, weights)));
    named_results_.back()->name = kCloseName;
  } else {
    Keep({b().Binary(Opcode::kAdd, centred, spread(Opcode::kAdd, centred)),
          x.bound * static_cast<double>(2 * x.dims()[dim] + 2)});
  }
}

// Distances between points, whose last axis is short.
void Generator::Pairwise() {
  const Dims dims = {DrawSize(), OneOf({16, 33, 70}), Between(2, 4)};
  if (Product(dims) > std::max<int64_t>(max_elements_, 20'000)) return;
  auto spread = [&](const Dims& positions) {
    const Value points = Bounded(Like({kF32, Pick(dims, positions)}), 8);
    return b().Broadcast(points.instruction, dims, positions);
  };
  Instruction* from = spread({0, 2});
  if (OneIn(4)) {
    const Value points = Like({kS32, Pick(dims, {1, 2})});
    ReduceInOrder({b().Broadcast(points.instruction, dims, {1, 2})});
  }
  Instruction* apart = b().Binary(Opcode::kSubtract, from, spread({1, 2}));
  Instruction* squares = b().Binary(Opcode::kMultiply, apart, apart);
  for (int64_t n = Between(1, 2); n > 0; --n) {
    const Dims reduced = SomeDims(3);
    Keep({b().Reduce(squares, b().Int(kF32, 0), reduced,
                     AddReducer(case_.module, Opcode::kAdd, kF32)),
          256 * static_cast<double>(Product(Pick(dims, reduced)))});
  }
  if (OneIn(3)) Keep({from, 8});
}

// A reduce, reduce-window or scatter of two arrays at once.
void Generator::ReduceTwoArrays() {
  Value x = AnyOfRank(1, 3);
  const int64_t count = x.dims()[0];
  if (count == 0) return;
  Value y = Like({DrawType(), x.dims()});
  const Opcode first = DrawReducer(x, count + 1);
  const Opcode second = DrawReducer(y, count + 1);
  auto both = [&](Builder& f, const std::vector<Instruction*>& p) {
    Instruction* one = f.Binary(first, p[0], p[2]);
    return f.Tuple({one, f.Binary(second, p[3], p[1])});
  };
  Instruction result(OneOf({Opcode::kReduce, Opcode::kReduceWindow, Opcode::kScatter}), {},
                     {x.instruction, y.instruction});
  result.called = {AddScalarFunction(case_.module, {x.type(), y.type(), x.type(), y.type()}, both)};
  Dims dims = x.dims();
  if (result.opcode == Opcode::kScatter) {
    result.operands.insert(result.operands.end(),
                           {Index(count, {count}), x.instruction, y.instruction});
    result.mutable_attributes().indexing = {.window = Sequence(x.rank() - 1, 1),
                                            .collapsed = {0},
                                            .index_map = {0},
                                            .index_vector_dim = 1};
  } else {
    result.operands.push_back(b().Constant(IdentityOf(first, x.type()).value_or(Literal())));
    result.operands.push_back(b().Constant(IdentityOf(second, y.type()).value_or(Literal())));
    if (result.opcode == Opcode::kReduce) {
      result.dimensions = {0};
      dims.erase(dims.begin());
    } else {
      std::vector<WindowDim>& window = result.mutable_attributes().window;
      window.resize(x.rank());
      window[0] = {.size = count <= 64 && OneIn(2) ? count : std::min<int64_t>(count, 2)};
      window[0].pad_low = window[0].size - 1;
    }
  }
  result.shape = Shape::Tuple({{x.type(), dims}, {y.type(), dims}});
  const std::vector<Instruction*> leaves = b().Leaves(b().Add(std::move(result)));
  Keep({leaves[0]});
  if (!OneIn(3)) Keep({leaves[1]});
}

}  // namespace hlod
