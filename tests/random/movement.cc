// Operations that move elements.

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/rewrite/patterns.h"
#include "tests/random/generator.h"

namespace hlod {

using enum ElementType;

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

// With small whole numbers that are not zero, since a sum of updates may keep the sign of one.
Instruction* Generator::UpdateOf(Instruction* array, bool may_overlap) {
  const Shape& shape = array->shape;
  auto values = [&](const Dims& dims) {
    Instruction* bits = b().Binary(Opcode::kAnd, Like({kS32, dims}).instruction, b().Int(kS32, 3));
    return b().Convert(b().Binary(Opcode::kAdd, bits, b().Int(kS32, 1)), shape.type());
  };
  if (OneIn(2)) {
    std::vector<Instruction*> starts;
    Dims sizes;
    for (const int64_t size : shape.dims()) {
      sizes.push_back(std::min(size, Between(1, 2)));
      starts.push_back(b().Convert(Index(size - sizes.back()), kS32));
    }
    return b().DynamicUpdateSlice(array, values(sizes), starts);
  }
  // Rows, or one place in each row, as vmap has it.
  const bool is_batched = shape.rank() > 1 && OneIn(2);
  const int64_t dim = is_batched ? 1 : 0;
  const int64_t count = is_batched ? shape.dim(0) : may_overlap ? Between(1, 3) : 1;
  const Dims window(shape.dims().begin() + dim + 1, shape.dims().end());
  Instruction* indices = Index(shape.dim(dim) - 1, {count});
  Instruction scatter(Opcode::kScatter, shape, {array, indices, values(Join({count}, window))});
  scatter.mutable_attributes().indexing = {.window = Sequence(std::ssize(window), 1),
                                           .collapsed = {dim},
                                           .index_map = {dim},
                                           .operand_batching = Sequence(dim),
                                           .indices_batching = Sequence(dim),
                                           .index_vector_dim = 1};
  auto replace = [](Builder&, const std::vector<Instruction*>& p) { return p[1]; };
  scatter.called = {
      (is_batched || count == 1) && OneIn(2)
          ? AddScalarFunction(case_.module, {shape.type(), shape.type()}, replace)
          : AddReducer(case_.module, OneIn(4) ? Opcode::kMaximum : Opcode::kAdd, shape.type())};
  return b().Add(std::move(scatter));
}

// Zeros with updates in them, which may come out of branches and loops.
Instruction* Generator::SparseArray(const Shape& shape, int nesting) {
  const int64_t kind = nesting == 0 || in_map_ ? 0 : Below(4);
  if (kind == 0) {
    const Dims seen_as = OneIn(4) ? Dims{shape.element_count()} : shape.dims();
    Instruction* array = b().FullInt({shape.type(), seen_as}, 0);
    for (int64_t times = OneOf({0, 1, 1, 1, 2}); times > 0; --times)
      array = UpdateOf(array, OneIn(2));
    return b().Reshape(array, shape.dims());
  }
  if (kind == 1) {
    Instruction* first = SparseArray(shape, nesting - 1);
    return b().Binary(Opcode::kAdd, first, SparseArray(shape, nesting - 1));
  }
  Instruction* seed = b().Convert(Index(2), kS32);
  Instruction* state = b().Tuple({kind == 2 ? seed : b().Int(kS32, 0), b().FullInt(shape, 0)});
  // Gives the next state of a loop, or the result of a branch.
  auto add_callee = [&] {
    Scope inner = {Builder(*case_.module.AddComputation("sparse")), {}, scope_->depth + 1};
    Scope* outer = std::exchange(scope_, &inner);
    const std::vector<Instruction*> leaves = b().Leaves(b().Parameter(0, state->shape));
    inner.values.push_back({leaves[0], 64});
    Instruction* array = SparseArray(shape, nesting - 1);
    if (kind == 3) array = b().Binary(Opcode::kAdd, leaves[1], array);
    b().computation().set_root(
        b().Tuple({b().Binary(Opcode::kAdd, leaves[0], b().Int(kS32, 1)), array}));
    scope_ = outer;
    return &inner.builder.computation();
  };
  if (kind == 2) {
    Instruction branching(Opcode::kConditional, state->shape, {seed, state, state});
    branching.called = {add_callee(), add_callee()};
    return b().GetTupleElement(b().Add(std::move(branching)), 1);
  }
  Builder test(*case_.module.AddComputation("counting"));
  Instruction* count = test.GetTupleElement(test.Parameter(0, state->shape), 0);
  test.computation().set_root(test.Compare(Direction::kLt, count, test.Int(kS32, 2)));
  return b().GetTupleElement(b().While(state, &test.computation(), add_callee()), 1);
}

// The gradient of reading parts of an array, or guarded updates.
void Generator::SumOrChoiceOfUpdates() {
  const Dims dims = AnyOfRank(1, 3).dims();
  if (Product(dims) == 0) return;
  Instruction* odd = b().Binary(Opcode::kAnd, Like({kS32, dims}).instruction, b().Int(kS32, 7));
  odd = b().Binary(Opcode::kOr, odd, b().Int(kS32, 1));
  Instruction* x = b().Convert(odd, OneOf({kF32, kF32, kS32, kBF16}));
  auto updated = [&](Instruction* array, int64_t times) {
    for (; times > 0; --times) {
      array = UpdateOf(array, OneIn(2));
      if (OneIn(5)) Keep({b().Unary(Opcode::kNegate, array), 256});
    }
    return array;
  };
  if (OneIn(2)) {
    Instruction* terms = SparseArray(x->shape, 2);
    if (OneIn(2)) std::swap(x, terms);
    Keep({b().Binary(Opcode::kAdd, x, terms), 256});
    return;
  }
  for (int64_t n = Between(1, 2); n > 0; --n) {
    const Dims varying = SomeDims(std::ssize(dims));
    Instruction* taken =
        b().Broadcast(Like({kPred, Pick(dims, varying)}).instruction, dims, varying);
    Instruction* first = updated(x, Below(3));
    x = b().Select(taken, first, updated(x, OneOf({0, 0, 1, 2})));
  }
  Keep({x, 256});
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

}  // namespace hlod
