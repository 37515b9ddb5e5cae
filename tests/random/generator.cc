#include "tests/random/generator.h"

#include <algorithm>
#include <utility>

namespace hlod {
namespace {

using enum ElementType;

constexpr int kMaxDepth = 2;

constexpr ElementType kAllTypes[] = {
    kPred,   kS2,       kS4,         kS8,     kS16,        kS32,           kS64,
    kU2,     kU4,       kU8,         kU16,    kU32,        kU64,           kF16,
    kBF16,   kF32,      kF64,        kC64,    kC128,       kF4E2M1Fn,      kF8E3M4,
    kF8E4M3, kF8E4M3Fn, kF8E4M3Fnuz, kF8E5M2, kF8E5M2Fnuz, kF8E4M3B11Fnuz, kF8E8M0Fnu,
};

}  // namespace

Generator::Generator(uint64_t seed) : random_(seed), case_{Module("random")} {
  max_elements_ = OneIn(16) ? 150'000 : OneIn(4) ? 6000 : 400;
  has_specials_ = OneIn(3);
  types_ = {OneOf({kF32, kF32, kS32}), OneOf({kF32, kF32, kS32, kF64, kBF16})};
  for (int64_t n = Below(3); n > 0; --n) types_.push_back(kAllTypes[Below(std::ssize(kAllTypes))]);
  for (int n = 0; n < 3; ++n) {
    sizes_.push_back(max_elements_ > 6000  ? OneOf({8, 64, 96, 127, 128, 256, 300, 513, 1024, 4099})
                     : max_elements_ > 400 ? OneOf({4, 8, 16, 24, 31, 32, 33, 64, 65, 100, 257})
                                           : OneOf({1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 35}));
  }
  if (OneIn(30)) sizes_.push_back(0);
}

// The newest value that fits, so that what was just computed is used.
Generator::Value Generator::Recent(const Shape& shape) {
  for (auto each = scope_->values.rbegin(); each != scope_->values.rend(); ++each) {
    if (each->dims() == shape.dims() && !OneIn(4)) return Converted(*each, shape.type());
  }
  return Like(shape);
}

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
    branch->set_root(b().Tuple(values));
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

void Generator::Donate() {
  const std::vector<Shape> results = case_.module.entry()->root()->shape.Leaves();
  std::vector<bool> taken(results.size());
  for (const Instruction* parameter : case_.module.entry()->Parameters()) {
    if (OneIn(4)) continue;
    Donation donation = {.parameter = parameter->number};
    for (const int64_t leaf : Shuffled(Sequence(std::ssize(results)))) {
      if (taken[leaf] || results[leaf] != parameter->shape || OneIn(4)) continue;
      taken[leaf] = true;
      donation.result_leaf = leaf;
      break;
    }
    case_.module.mutable_donations().push_back(donation);
  }
}

Case Generator::Run() && {
  Computation* entry = case_.module.AddComputation("main");
  case_.module.set_entry(entry);
  Scope scope = {Builder(*entry)};
  scope_ = &scope;
  Keep(Any());
  for (int64_t n = Between(2, OneIn(4) ? 24 : 10); n > 0; --n) AddOperation();

  // Most of what nothing uses is a result, and so is some of the rest.
  std::vector<bool> used(entry->size());
  for (const Instruction* each : entry->instructions()) {
    for (const Instruction* operand : each->operands) used[operand->id] = true;
  }
  std::vector<Instruction*> results = close_results_;
  for (const Value& each : scope.values) {
    if (used[each.instruction->id] ? OneIn(10) : !OneIn(10)) results.push_back(each.instruction);
  }
  if (results.empty()) results.push_back(Keep(Any()).instruction);
  entry->set_root(b().Tuple(results));
  if (OneIn(2)) Donate();
  scope_ = nullptr;
  return std::move(case_);
}

Case GenerateCase(uint64_t seed) { return Generator(seed).Run(); }

}  // namespace hlod
