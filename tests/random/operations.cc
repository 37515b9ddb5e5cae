#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/rewrite/patterns.h"
#include "tests/random/generator.h"

namespace hlod {
namespace {

using enum ElementType;

constexpr double kMaxProducts = 2e7;  // What the interpreter does in a fraction of a second.

bool IsWideFloat(ElementType type) { return type == kF32 || type == kF64; }

int64_t Places(int64_t size, const WindowDim& w) {
  const int64_t dilated = size == 0 ? 0 : (size - 1) * w.base_dilation + 1;
  const int64_t room = dilated + w.pad_low + w.pad_high - ((w.size - 1) * w.window_dilation + 1);
  return room < 0 ? 0 : room / w.stride + 1;
}

// Adds a computation of scalars, whose root `build` makes from the parameters.
template <typename Build>
Computation* AddScalarFunction(Module& module, const std::vector<ElementType>& types, Build build) {
  Computation* computation = module.AddComputation("function");
  Builder b(*computation);
  std::vector<Instruction*> parameters;
  for (const ElementType type : types) {
    parameters.push_back(b.Parameter(std::ssize(parameters), Shape::Scalar(type)));
  }
  computation->set_root(build(b, parameters));
  return computation;
}

}  // namespace

void Generator::AddOperation() {
  using G = Generator;
  // The first few keep scalars scalar.
  constexpr size_t kOnScalars = 6;
  static constexpr std::pair<void (G::*)(), int> kWeights[] = {
      {&G::Arithmetic, 20}, {&G::Unary, 4},           {&G::Bitwise, 5},
      {&G::Comparison, 7},  {&G::While, 4},           {&G::Conditional, 2},
      {&G::Conversion, 6},  {&G::MathFunction, 2},    {&G::Rearrange, 10},
      {&G::Resize, 9},      {&G::Update, 6},          {&G::GatherOrScatter, 5},
      {&G::Reduce, 8},      {&G::Window, 3},          {&G::Sort, 2},
      {&G::Dot, 5},         {&G::Convolution, 2},     {&G::Normalize, 3},
      {&G::Map, 2},         {&G::MaskedLoop, 1},      {&G::Pairwise, 1},
      {&G::JoinSlices, 1},  {&G::ReduceTwoArrays, 2},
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
  } else if ((IsFloat(x.type()) || IsInteger(x.type())) && OneIn(4)) {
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

void Generator::Rearrange() {
  Value x = Any();
  Dims dims = x.dims();
  switch (Below(4)) {
    case 0:
      x.instruction = b().Transpose(x.instruction, Shuffled(Sequence(x.rank())));
      break;
    case 1:
      x.instruction = OneIn(2) ? b().Reverse(x.instruction, SomeDims(x.rank()))
                               : b().Reshape(x.instruction, Shuffled(dims));
      break;
    case 2: {
      const int64_t at = Between(0, x.rank());
      const int64_t factor = OneOf({1, 2, 3, 4, 8});
      if (at + 1 < x.rank() && OneIn(2)) {
        dims[at] *= dims[at + 1];
        dims.erase(dims.begin() + at + 1);
      } else if (at < x.rank() && dims[at] % factor == 0) {
        dims[at] /= factor;
        dims.insert(dims.begin() + at + Below(2), factor);
      }
      x.instruction = b().Reshape(x.instruction, dims);
      break;
    }
    default: {
      const int64_t at = Between(0, x.rank());
      dims.insert(dims.begin() + at, DrawSize());
      if (Product(dims) > max_elements_) return;
      x.instruction = b().Broadcast(x.instruction, dims, OtherDims(x.rank() + 1, {at}));
    }
  }
  Keep(x);
}

void Generator::Resize() {
  const Value x = AnyOfRank(1, 6);
  switch (Below(3)) {
    case 0: {
      std::vector<SliceDim> slice;
      for (const int64_t size : x.dims()) {
        const int64_t start = OneIn(2) ? 0 : Between(0, size / 2);
        const int64_t limit = OneIn(2) ? size : Between(std::min(start + 1, size), size);
        slice.push_back({start, limit, OneOf({1, 1, 1, 2, 3})});
      }
      Keep({b().Slice(x.instruction, slice), x.bound});
      break;
    }
    case 1: {
      std::vector<PadDim> padding(x.rank());
      for (const int64_t dim : SomeDims(x.rank())) {
        const int64_t lowest = x.dims()[dim] >= 4 ? -2 : 0;
        padding[dim] = {Between(lowest, 3), Between(lowest, 3), OneOf({0, 0, 0, 1, 2})};
      }
      const Value filler = Like(Shape::Scalar(x.type()));
      Keep({b().Pad(x.instruction, filler.instruction, padding), std::max(x.bound, filler.bound)});
      break;
    }
    default: {
      const int64_t dim = Below(x.rank());
      std::vector<Instruction*> parts = {x.instruction};
      double bound = x.bound;
      for (int64_t n = OneOf({1, 1, 2, 5}); n > 0; --n) {
        Dims dims = x.dims();
        if (OneIn(2)) dims[dim] = Between(0, 3);
        const Value part = Like({x.type(), dims});
        parts.insert(parts.begin() + Between(0, std::ssize(parts)), part.instruction);
        bound = std::max(bound, part.bound);
      }
      Keep({b().Concatenate(parts, dim), bound});
    }
  }
}

void Generator::Update() {
  const Value x = AnyOfRank(1, 6);
  Dims sizes;
  for (const int64_t size : x.dims()) {
    sizes.push_back(OneIn(2) ? size : std::min(size, OneIn(2) ? 1 : Between(1, size + 1)));
  }
  auto draw_starts = [&] {
    std::vector<Instruction*> starts;
    for (int64_t dim = 0; dim < x.rank(); ++dim) {
      starts.push_back(b().Convert(Index(x.dims()[dim] - sizes[dim]), kS32));
    }
    return starts;
  };
  std::vector<Instruction*> starts = draw_starts();
  if (x.rank() == 1) starts = {Index(x.dims()[0] - sizes[0])};
  if (OneIn(2)) {
    // The update is likely to be made from this slice, and so to read what it overwrites.
    Keep({b().DynamicSlice(x.instruction, starts, sizes), x.bound});
    if (OneIn(3)) return;
    if (OneIn(2)) OneIn(2) ? Arithmetic() : Rearrange();
    if (OneIn(2)) starts = draw_starts();
  }
  const Value update = Recent({x.type(), sizes});
  Keep({b().DynamicUpdateSlice(x.instruction, update.instruction, starts),
        std::max(x.bound, update.bound)});
}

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

void Generator::GatherOrScatter() {
  Value x = AnyOfRank(1, 4);
  if (x.shape().element_count() == 0) return;
  IndexingDims dims;
  Dims batch = DrawDims(Below(3));
  Dims extents;
  Dims window;
  for (int64_t dim = 0; dim < x.rank(); ++dim) {
    const int64_t size = x.dims()[dim];
    if (dims.operand_batching.empty() && OneIn(8)) {
      dims.operand_batching = {dim};
      dims.indices_batching = {Between(0, std::ssize(batch))};
      batch.insert(batch.begin() + dims.indices_batching[0], size);
      extents.push_back(1);
      continue;
    }
    const bool indexed = OneIn(2) || (dims.index_map.empty() && dim + 1 == x.rank());
    const bool collapsed = indexed && !OneIn(3);
    if (indexed) dims.index_map.push_back(dim);
    extents.push_back(collapsed ? 1 : indexed || OneIn(4) ? Between(1, size) : size);
    collapsed ? dims.collapsed.push_back(dim) : window.push_back(extents.back());
  }
  if (dims.index_map.empty() || Product(batch) * Product(window) > max_elements_) return;
  dims.index_map = Shuffled(dims.index_map);
  const int64_t rank = std::ssize(batch) + std::ssize(window);
  dims.window = OneIn(2) ? Sequence(rank) : Shuffled(Sequence(rank));
  dims.window.erase(dims.window.begin(), dims.window.begin() + std::ssize(batch));
  std::ranges::sort(dims.window);
  Dims moved = batch;
  for (size_t i = 0; i < window.size(); ++i)
    moved.insert(moved.begin() + dims.window[i], window[i]);

  Dims index_dims = batch;
  dims.index_vector_dim = std::ssize(batch);
  if (dims.index_map.size() > 1 || OneIn(2)) {
    if (OneIn(3)) dims.index_vector_dim = Between(0, std::ssize(batch));
    index_dims.insert(index_dims.begin() + dims.index_vector_dim, std::ssize(dims.index_map));
    for (int64_t& dim : dims.indices_batching) dim += dim >= dims.index_vector_dim ? 1 : 0;
  }
  const int64_t first = dims.index_map[0];
  Instruction* indices = Index(x.dims()[first] - extents[first], index_dims);
  if (OneIn(2)) {
    Instruction* gather = b().Add(Opcode::kGather, {x.type(), moved}, {x.instruction, indices});
    gather->mutable_attributes().indexing = dims;
    gather->mutable_attributes().sizes = extents;
    Keep({gather, x.bound});
    return;
  }
  const int64_t terms = Product(batch) + 1;
  const Opcode opcode = DrawReducer(x, terms);
  Value updates = Like({x.type(), moved});
  if (opcode == Opcode::kAdd) {
    updates = Bounded(updates, ExactLimit(x.type()) / static_cast<double>(terms));
    updates.bound *= static_cast<double>(terms);
  }
  Instruction* scatter =
      b().Add(Opcode::kScatter, x.shape(), {x.instruction, indices, updates.instruction});
  scatter->mutable_attributes().indexing = dims;
  auto replace = [](Builder&, const std::vector<Instruction*>& p) { return p[1]; };
  scatter->called = {Product(batch) == 1 && OneIn(2)
                         ? AddScalarFunction(case_.module, {x.type(), x.type()}, replace)
                         : AddReducer(case_.module, opcode, x.type())};
  Keep({scatter, std::max(x.bound, updates.bound)});
}

void Generator::Reduce() {
  Value x = AnyOfRank(1, 6);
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
  auto argmax = [&](Builder& f, const std::vector<Instruction*>& p) {
    Instruction* wins = f.Compare(Direction::kGt, p[0], p[2]);
    if (is_float) wins = f.Binary(Opcode::kOr, wins, f.Compare(Direction::kNe, p[0], p[0]));
    Instruction* equal = f.Compare(Direction::kEq, p[0], p[2]);
    Instruction* tie = f.Binary(Opcode::kAnd, equal, f.Compare(Direction::kLt, p[1], p[3]));
    return f.Tuple(
        {f.Select(wins, p[0], p[2]), f.Select(f.Binary(Opcode::kOr, wins, tie), p[1], p[3])});
  };
  const Dims kept = Pick(x.dims(), OtherDims(x.rank(), dims));
  Instruction* reduce = b().Add(Opcode::kReduce, Shape::Tuple({{x.type(), kept}, {kS32, kept}}),
                                {x.instruction, b().Iota({kS32, x.dims()}, dims[0]),
                                 b().Constant(Literal::Lowest(x.type())), b().Int(kS32, 0)});
  reduce->dimensions = dims;
  reduce->called = {AddScalarFunction(case_.module, {x.type(), kS32, x.type(), kS32}, argmax)};
  Keep({b().GetTupleElement(reduce, 1)});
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

void Generator::Sort() {
  Value x = AnyOfRank(1, 4);
  if (IsComplex(x.type())) x = Converted(x, kF32);
  const bool total_order = IsFloat(x.type()) && OneIn(2);
  x = WithoutNans(x, total_order ? NAN : 1);
  if (x.dims().back() > 0 && (total_order || IsInteger(x.type())) && OneIn(3)) {
    Dims dims = x.dims();
    dims.back() = Between(1, dims.back());
    Instruction* top =
        b().Add(Opcode::kTopk, Shape::Tuple({{x.type(), dims}, {kS32, dims}}), {x.instruction});
    top->mutable_attributes().k = dims.back();
    top->mutable_attributes().largest = !OneIn(3);
    Keep({b().GetTupleElement(top, Below(2)), x.bound});
    return;
  }
  std::vector<Value> arrays = {x};
  for (int64_t n = Below(3); n > 0; --n) {
    arrays.push_back(OneIn(3) ? Value{b().Iota({kS32, x.dims()}, x.rank() - 1)}
                              : Like({DrawType(), x.dims()}));
  }
  const bool two_keys = arrays.size() > 1 && IsInteger(arrays[1].type()) && OneIn(2);
  const Direction direction = OneOf({Direction::kLt, Direction::kGt});
  const bool negates = OneIn(4);  // Hides the keys from the compiler.
  auto before = [&](Builder& f, const std::vector<Instruction*>& p) {
    auto compare = [&](Direction how) {
      Instruction* holds = f.Compare(how, p[0], p[1]);
      holds->mutable_attributes().total_order = total_order;
      return holds;
    };
    const Direction opposite = direction == Direction::kLt ? Direction::kGe : Direction::kLe;
    Instruction* first = negates ? f.Unary(Opcode::kNot, compare(opposite)) : compare(direction);
    if (!two_keys) return first;
    Instruction* second = f.Compare(Direction::kLt, p[2], p[3]);
    return f.Binary(Opcode::kOr, first, f.Binary(Opcode::kAnd, compare(Direction::kEq), second));
  };
  std::vector<ElementType> types;
  std::vector<Shape> shapes;
  std::vector<Instruction*> operands;
  for (const Value& each : arrays) {
    types.insert(types.end(), 2, each.type());
    shapes.push_back(each.shape());
    operands.push_back(each.instruction);
  }
  Instruction* sort =
      b().Add(Opcode::kSort, arrays.size() == 1 ? x.shape() : Shape::Tuple(shapes), operands);
  sort->dimensions = {OneIn(2) ? x.rank() - 1 : Below(x.rank())};
  sort->mutable_attributes().is_stable = true;
  sort->called = {AddScalarFunction(case_.module, types, before)};
  const std::vector<Instruction*> sorted = b().Leaves(sort);
  for (size_t i = 0; i < sorted.size(); ++i) Keep({sorted[i], arrays[i].bound});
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
  const ElementType type = OneOf({kF32, kF32, kF32, kF64, kS32, kBF16, kC64});
  const ElementType result = type == kBF16 ? kF32 : type;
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
    close_results_.push_back(b().Binary(Opcode::kDivide, weights, spread(Opcode::kAdd, weights)));
    close_results_.back()->name = kCloseName;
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
  Instruction* apart = b().Binary(Opcode::kSubtract, from, spread({1, 2}));
  Instruction* squares = b().Binary(Opcode::kMultiply, apart, apart);
  for (int64_t n = Between(1, 2); n > 0; --n) {
    const Dims reduced = SomeDims(3);
    Keep({b().Reduce(squares, b().Int(kF32, 0), reduced,
                     AddReducer(case_.module, Opcode::kAdd, kF32)),
          256 * static_cast<double>(Product(Pick(dims, reduced)))});
  }
}

// The gradient of slices: parts that are padded into their places and added.
void Generator::JoinSlices() {
  const Value x = AnyOfRank(1, 4);
  const int64_t dim = Below(x.rank());
  const int64_t size = x.dims()[dim];
  const int64_t count = OneOf({2, 3, 14});
  if (x.type() == kF8E8M0Fnu || x.shape().element_count() * count > 4 * max_elements_) return;
  Value sum = {nullptr, 0};
  for (const int64_t place : OneIn(2) ? Sequence(count) : Shuffled(Sequence(count))) {
    std::vector<PadDim> padding(x.rank());
    padding[dim] = {place * size, (count - 1 - place) * size, 0};
    const Value part = Like(x.shape());
    Instruction* padded = b().Pad(part.instruction, b().Int(x.type(), 0), padding);
    sum = {sum.instruction == nullptr ? padded : b().Binary(Opcode::kAdd, sum.instruction, padded),
           std::max(sum.bound, part.bound)};
  }
  Keep(sum);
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
