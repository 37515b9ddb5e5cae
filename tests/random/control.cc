// Loops, branches and maps.

#include <algorithm>
#include <utility>

#include "tests/random/generator.h"

namespace hlod {

using enum ElementType;

void Generator::While() {
  if (scope_->depth == kMaxDepth) return;
  const int64_t first = OneOf({0, 0, 0, 1, -2});
  const int64_t step = OneOf({1, 1, 1, 2, -1});
  Instruction* end =
      b().Int(kS32, first + step * OneOf({0, 1, 2, 2, 3, 3, 5, max_elements_ > 400 ? 4 : 18}));
  if (OneIn(4))
    end = b().Binary(Opcode::kAnd, Like(Shape::Scalar(kS32)).instruction, b().Int(kS32, 3));
  std::vector<Value> state = {{b().Int(kS32, first)}, {end}};
  for (int64_t n = Between(1, 4); n > 0; --n) {
    Value x = OneIn(3) && state.size() > 2 ? Like(state.back().shape()) : Any();
    if (x.bound < 8) x.bound = std::min(8.0, ExactLimit(x.type()));
    state.push_back(x);
  }
  std::vector<Instruction*> operands;
  for (const Value& each : state) operands.push_back(each.instruction);
  const bool nests = OneIn(5);
  auto pack = [&](const std::vector<Instruction*>& leaves) {
    if (!nests) return b().Tuple(leaves);
    return b().Tuple({leaves[0], b().Tuple(Builder::Operands(leaves).subspan(1))});
  };
  Instruction* initial = pack(operands);

  Computation* condition = case_.module.AddComputation("condition");
  Builder test(*condition);
  const std::vector<Instruction*> tested = test.Leaves(test.Parameter(0, initial->shape));
  condition->set_root(
      test.Compare(step > 0 ? Direction::kLt : Direction::kGt, tested[0], tested[1]));

  Computation* body = case_.module.AddComputation("body");
  Scope inner = {Builder(*body), {}, scope_->depth + 1};
  Scope* outer = std::exchange(scope_, &inner);
  std::vector<Instruction*> next = b().Leaves(b().Parameter(0, initial->shape));
  for (size_t i = 0; i < state.size(); ++i) inner.values.push_back({next[i], state[i].bound});
  for (int64_t n = Between(1, 6); n > 0; --n) AddOperation();
  next[0] = b().Binary(Opcode::kAdd, next[0], b().Int(kS32, step));
  for (size_t i = 2; i < state.size(); ++i) {
    if (OneIn(4)) continue;
    Value x = OneIn(4) ? Like(state[i].shape()) : Recent(state[i].shape());
    if (x.instruction == next[i]) x = Fitted(Converted(inner.values.back(), x.type()), x.dims());
    next[i] = Bounded(x, state[i].bound).instruction;
  }
  body->set_root(pack(next));
  scope_ = outer;

  const std::vector<Instruction*> last = b().Leaves(b().While(initial, condition, body));
  for (size_t i = OneIn(4) ? 0 : 2; i < state.size(); ++i) {
    if (!OneIn(6)) Keep({last[i], state[i].bound});
  }
}

// A loop as vmap makes it: it goes on while any element counts down, and keeps those that are done.
void Generator::MaskedLoop() {
  Value x = AnyOfRank(1, 3);
  if (scope_->depth == kMaxDepth || ExactLimit(x.type()) < 256 || x.type() == kPred) return;
  x = Bounded(x, 8);
  const Shape counts(kS32, x.dims());
  Instruction* trips = b().Binary(Opcode::kAnd, Like(counts).instruction, b().Int(kS32, 3));
  Instruction* initial = b().Tuple({trips, x.instruction});
  Builder test(*case_.module.AddComputation("any_active"));
  Builder body(*case_.module.AddComputation("step_active"));
  auto is_active = [&](Builder& f, Instruction* left) {
    return f.Compare(Direction::kGt, left, f.Int(kS32, 0));
  };
  Instruction* active = is_active(test, test.GetTupleElement(test.Parameter(0, initial->shape), 0));
  test.computation().set_root(test.Reduce(active, test.Int(kPred, 0), Sequence(x.rank()),
                                          AddReducer(case_.module, Opcode::kOr, kPred)));
  const std::vector<Instruction*> state = body.Leaves(body.Parameter(0, initial->shape));
  active = is_active(body, state[0]);
  Instruction* fewer = body.Binary(Opcode::kSubtract, state[0], body.Int(kS32, 1));
  Instruction* twice = body.Binary(Opcode::kAdd, state[1], state[1]);
  body.computation().set_root(
      body.Tuple({body.Select(active, fewer, state[0]), body.Select(active, twice, state[1])}));
  Instruction* loop = b().While(initial, &test.computation(), &body.computation());
  Keep({b().GetTupleElement(loop, 1), 8 * x.bound});
}

void Generator::Conditional() {
  if (scope_->depth == kMaxDepth) return;
  std::vector<Value> arguments;
  std::vector<Instruction*> operands;
  for (int64_t n = Between(1, 3); n > 0; --n)
    operands.push_back(arguments.emplace_back(Any()).instruction);
  std::vector<Value> results;
  for (int64_t n = Between(1, 3); n > 0; --n)
    results.push_back(arguments[Below(std::ssize(arguments))]);
  const bool by_pred = OneIn(2);
  const bool is_call = OneIn(6);
  const bool is_bare = results.size() == 1 && OneIn(2);
  Instruction* tuple = b().Tuple(operands);
  Instruction::List inputs;
  if (!is_call)
    inputs.push_back(by_pred ? Like(Shape::Scalar(kPred)).instruction
                             : b().Convert(Index(2), kS32));
  Instruction branching(is_call ? Opcode::kCall : Opcode::kConditional, {}, inputs);
  for (int64_t n = is_call ? 1 : by_pred ? 2 : Between(1, 3); n > 0; --n) {
    Computation* branch = case_.module.AddComputation("branch");
    Scope inner = {Builder(*branch), {}, scope_->depth + 1};
    Scope* outer = std::exchange(scope_, &inner);
    const std::vector<Instruction*> leaves = b().Leaves(b().Parameter(0, tuple->shape));
    for (size_t i = 0; i < leaves.size(); ++i)
      inner.values.push_back({leaves[i], arguments[i].bound});
    for (int64_t count = Below(4); count > 0; --count)
      !in_map_&& OneIn(4) ? Update() : AddOperation();
    std::vector<Instruction*> values;
    for (Value& result : results) {
      const Value x = Recent(result.shape());
      values.push_back(x.instruction);
      result.bound = std::max(result.bound, x.bound);
    }
    branch->set_root(is_bare ? values[0] : b().Tuple(values));
    scope_ = outer;
    branching.operands.push_back(tuple);
    branching.called.push_back(branch);
    branching.shape = branch->root()->shape;
  }
  const std::vector<Instruction*> leaves = b().Leaves(b().Add(std::move(branching)));
  for (size_t i = 0; i < leaves.size(); ++i) Keep({leaves[i], results[i].bound});
}

void Generator::Map() {
  const Value x = Any();
  const Value y = Like({DrawType(), x.dims()});
  if (x.shape().element_count() > 6000) return;
  Computation* function = case_.module.AddComputation("mapped");
  Scope inner = {Builder(*function), {}, 1};
  Scope* outer = std::exchange(scope_, &inner);
  inner.values = {{b().Parameter(1, Shape::Scalar(y.type())), y.bound},
                  {b().Parameter(0, Shape::Scalar(x.type())), x.bound}};
  in_map_ = true;
  for (int64_t n = Below(5); n > 0; --n) AddOperation();
  in_map_ = false;
  const Value result = inner.values.back();
  function->set_root(result.instruction);
  scope_ = outer;
  Instruction* map =
      b().Add(Opcode::kMap, {result.type(), x.dims()}, {x.instruction, y.instruction});
  map->called = {function};
  Keep({map, result.bound});
}

// The last state is kept with the given bounds.
void Generator::CountedLoop(
    int64_t trips, const std::vector<Value>& state,
    absl::FunctionRef<Instruction::List(Builder&, Instruction::List)> step) {
  Instruction::List first = {b().Int(kS32, 0)};
  for (const Value& each : state) first.push_back(each.instruction);
  Instruction* initial = b().Tuple(first);
  Builder test(*case_.module.AddComputation("counting"));
  Instruction* count = test.GetTupleElement(test.Parameter(0, initial->shape), 0);
  test.computation().set_root(test.Compare(Direction::kLt, count, test.Int(kS32, trips)));
  Builder body(*case_.module.AddComputation("counted"));
  const std::vector<Instruction*> leaves = body.Leaves(body.Parameter(0, initial->shape));
  Instruction::List next = step(body, {leaves.begin() + 1, leaves.end()});
  next.insert(next.begin(), body.Binary(Opcode::kAdd, leaves[0], body.Int(kS32, 1)));
  body.computation().set_root(body.Tuple(next));
  Instruction* loop = b().While(initial, &test.computation(), &body.computation());
  for (int64_t i = 0; i < std::ssize(state); ++i)
    Keep({b().GetTupleElement(loop, i + 1), state[i].bound});
}

// The gradient of a recurrence's matrix: each trip adds an outer product to a total.
void Generator::SumOfProducts() {
  const ElementType type = OneOf({kF32, kF64});
  const int64_t depth = Between(1, 2);
  const Dims sizes = {OneOf({2, 5, 33, 48}), OneOf({3, 8, 40})};
  const bool transposes = OneIn(3);
  const int64_t trips = Between(2, 9);
  const Value left = SmallWholes({type, {depth, sizes[transposes ? 1 : 0]}});
  const Value right = SmallWholes({type, {depth, sizes[transposes ? 0 : 1]}});
  const Value total = {SmallWholes({type, sizes}).instruction,
                       8 + 128.0 * static_cast<double>(trips)};
  CountedLoop(trips, {left, right, total}, [&](Builder& f, Instruction::List s) {
    Instruction* product = f.Dot(s[0], s[1], {{}, {}, {0}, {0}});
    if (transposes) product = f.Transpose(product, {1, 0});
    return Instruction::List{f.Reverse(s[0], {1}), s[1], f.Binary(Opcode::kAdd, s[2], product)};
  });
}

// Each trip multiplies a vector by a matrix and by its transpose.
void Generator::PowerIteration() {
  const Dims sizes = {OneOf({3, 17, 70}), OneOf({2, 3, 8})};
  auto zeros_and_ones = [&](const Dims& dims) {
    Instruction* bits = b().Binary(Opcode::kAnd, Like({kS32, dims}).instruction, b().Int(kS32, 1));
    return b().Convert(bits, kF32);
  };
  const Value vector = {zeros_and_ones({sizes[1]}),
                        std::pow(static_cast<double>(Product(sizes)), 2)};
  CountedLoop(2, {{zeros_and_ones(sizes), 1}, vector}, [&](Builder& f, Instruction::List s) {
    Instruction* scores = f.Dot(s[0], s[1], {{}, {}, {1}, {0}});
    return Instruction::List{s[0], f.Dot(scores, s[0], {{}, {}, {0}, {0}})};
  });
}

// A scan that stacks a changing row and a fixed one, or nearly: it may miss a row, or read one.
// Another loop then reads the rows back, as a gradient does.
void Generator::Stacks() {
  const Value x = Converted(AnyOfRank(0, 2), kS32);
  const int64_t trips = Between(2, 5);
  const Dims row = Join({1}, x.dims());
  const Shape all(kS32, Join({trips + (OneIn(6) ? 1 : 0)}, x.dims()));
  if (all.element_count() > max_elements_) return;
  const bool reverses = OneIn(2);
  const bool reads = OneIn(6);
  const Value count = {b().Int(kS32, OneIn(6) ? 1 : 0)};
  auto starts = [&](Builder& f, Instruction* i) {
    Instruction::List corner(row.size(), f.Int(kS32, 0));
    corner[0] = reverses ? f.Binary(Opcode::kSubtract, f.Int(kS32, trips - 1), i) : i;
    return corner;
  };
  auto step = [](Builder& f, Instruction* i) { return f.Binary(Opcode::kAdd, i, f.Int(kS32, 1)); };
  CountedLoop(trips, {count, x, x, Like(all), Like(all)}, [&](Builder& f, Instruction::List s) {
    Instruction* fixed = f.Binary(Opcode::kMultiply, s[2], s[2]);
    Instruction* next = f.Binary(Opcode::kAdd, s[1], fixed);
    if (reads) {
      Instruction* old = f.DynamicSlice(s[4], starts(f, step(f, s[0])), row);
      next = f.Binary(Opcode::kXor, next, f.Reshape(old, x.dims()));
    }
    return Instruction::List{step(f, s[0]), next, s[2],
                             f.DynamicUpdateSlice(s[3], f.Reshape(next, row), starts(f, s[0])),
                             f.DynamicUpdateSlice(s[4], f.Reshape(fixed, row), starts(f, s[0]))};
  });
  const Value stack = scope_->values[std::ssize(scope_->values) - Between(1, 2)];
  CountedLoop(trips, {count, x, stack}, [&](Builder& f, Instruction::List s) {
    Instruction* saved = f.Reshape(f.DynamicSlice(s[2], starts(f, s[0]), row), x.dims());
    return Instruction::List{step(f, s[0]), f.Binary(Opcode::kSubtract, saved, s[1]), s[2]};
  });
}

// A decoder's stacked cache: each trip changes a part of one row, and uses that row. The row goes
// back into the cache or into a new stack, and now and then to another place.
void Generator::ChangedRows() {
  const Value total = Converted(AnyOfRank(1, 2), kS32);
  const int64_t trips = Between(2, 4);
  const Dims row = Join({1}, total.dims());
  const Shape all(kS32, Join({trips}, total.dims()));
  if (all.element_count() > max_elements_ || all.element_count() == 0) return;
  Dims part = total.dims();
  for (int64_t& size : part) size = Between(1, size);
  const Value place = {b().Convert(Index(total.dims()[0]), kS32)};
  const size_t target = OneIn(2) ? 3 : 4;
  const bool moves = OneIn(6);
  const bool uses_old_row = OneIn(6);
  const std::vector<Value> state = {{b().Int(kS32, 0)}, total, place, Like(all), Like(all)};
  CountedLoop(trips, state, [&](Builder& f, Instruction::List s) {
    Instruction::List corner(row.size(), f.Int(kS32, 0));
    corner[0] = s[0];
    s[0] = f.Binary(Opcode::kAdd, s[0], f.Int(kS32, 1));
    Instruction* old = f.Reshape(f.DynamicSlice(s[3], corner, row), total.dims());
    const Instruction::List starts(part.size(), s[2]);
    Instruction* changed = f.DynamicUpdateSlice(old, f.DynamicSlice(s[1], starts, part), starts);
    s[1] = f.Binary(Opcode::kAdd, s[1], uses_old_row ? old : changed);
    if (moves) corner[0] = s[0];
    s[target] = f.DynamicUpdateSlice(s[target], f.Reshape(changed, row), corner);
    return s;
  });
}

// Each element is made from its neighbours, so the body cannot work in place.
void Generator::Stencil() {
  const Value x = Converted(AnyOfRank(1, 3), kS32);
  const int64_t dim = Below(x.rank());
  std::vector<PadDim> shift(x.rank());
  shift[dim] = {1, -1, 0};
  if (x.dims()[dim] < 2) return;
  CountedLoop(Between(2, 7), {x}, [&](Builder& f, Instruction::List s) {
    return Instruction::List{f.Binary(Opcode::kSubtract, s[0], f.Pad(s[0], f.Int(kS32, 1), shift))};
  });
}

}  // namespace hlod
