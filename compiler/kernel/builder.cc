#include "compiler/kernel/builder.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/hash/hash.h"
#include "compiler/kernel/fold.h"

namespace hlod::kernel {

std::optional<int64_t> Value::constant() const {
  const Node* source = &node();
  if (source->op == Op::kSplat) source = &builder->kernel().nodes[source->operands[0]];
  return source->op == Op::kConstant ? std::optional(source->immediate) : std::nullopt;
}

size_t Builder::KeyHash::operator()(const Key& key) const {
  const Node& n = key.node;
  const int kind = static_cast<int>(n.op) << 24 | static_cast<int>(n.type) << 16 | n.lanes;
  return absl::HashOf(kind, n.operands, n.target, n.immediate);
}

Builder::Builder(Traits traits) : traits_(traits) {
  known_.reserve(128);
  OpenBlock(1);
}

Value Builder::AddNode(const Node& node, int32_t block) {
  const auto id = static_cast<int32_t>(kernel_.nodes.size());
  kernel_.nodes.push_back(node);
  homes_.push_back(block);
  if (node.op != Op::kConstant && node.op != Op::kLoopIndex) {
    kernel_.blocks[block].nodes.push_back(id);
  }
  return {this, id};
}

// A loop joins its parent only when it closes, so a node that is hoisted meanwhile precedes it.
Value Builder::Pure(const Node& node) {
  const bool is_load = node.op >= Op::kLoad && node.op <= Op::kGather &&
                       kernel_.buffers[node.target].kind != Buffer::Kind::kTable;
  const auto [entry, is_new] = known_.try_emplace(Key{node, is_load ? epoch_ : 0});
  if (!is_new && IsAvailable({this, entry->second})) return {this, entry->second};

  int depth = node.op == Op::kConstant ? 0 : std::max(floor_, is_load ? load_floor_ : 0);
  for (int32_t operand : node.operands) {
    if (operand != kNone) depth = std::max(depth, DepthOf({this, operand}));
  }
  const Value value = AddNode(node, open_[depth]);
  entry->second = value.id;
  return value;
}

Value Builder::Statement(const Node& node) { return AddNode(node, open_.back()); }

Value Builder::Bits(Type type, uint64_t bits) {
  return Pure({.op = Op::kConstant, .type = type, .immediate = Extend(type, bits)});
}

Value Builder::Number(Type type, double value) {
  if (type == Type::kF32) return Bits(type, std::bit_cast<uint32_t>(static_cast<float>(value)));
  if (type == Type::kF64) return Bits(type, std::bit_cast<uint64_t>(value));
  return Bits(type, value < 0 ? static_cast<int64_t>(value) : static_cast<uint64_t>(value));
}

Value Builder::Lane(int lanes) {
  if (lanes == 1) return Bits(Type::kS32, 0);
  return Pure({.op = Op::kLane, .type = Type::kS32, .lanes = static_cast<int16_t>(lanes)});
}

Value Builder::Begin() { return Pure({.op = Op::kBegin, .type = Type::kS64}); }
Value Builder::End() { return Pure({.op = Op::kEnd, .type = Type::kS64}); }

Value Builder::Splat(Value x, int lanes) {
  if (!x || x.lanes() == lanes) return x;
  return Pure({Op::kSplat, x.type(), static_cast<int16_t>(lanes), {x.id, kNone, kNone}});
}

Value Builder::Shuffle(Value a, Value b, std::vector<int> picks) {
  const auto lanes = static_cast<int16_t>(picks.size());
  auto known = std::ranges::find(kernel_.shuffles, picks);
  if (known == kernel_.shuffles.end()) known = kernel_.shuffles.insert(known, std::move(picks));
  const int64_t number = known - kernel_.shuffles.begin();
  return Pure(
      {Op::kShuffle, a.type(), lanes, {a.id, Splat(b, a.lanes()).id, kNone}, kNone, number});
}

Value Builder::Apply(Op op, Type type, Value a, Value b, Value c) {
  const int lanes = std::max({a.lanes(), b ? b.lanes() : 1, c ? c.lanes() : 1});
  if (op == Op::kAny) {
    return lanes == 1 ? a : Pure({op, type, 1, {a.id, kNone, kNone}});
  }
  if (const Value folded = Fold(op, type, a, b, c)) return Splat(folded, lanes);
  // splat(-x) => -splat(x), where the instruction negates its operands for free
  auto widened = [&](Value x) {
    if (op != Op::kMulAdd || x.lanes() == lanes || x.node().op != Op::kNeg) return Splat(x, lanes);
    return Apply(Op::kNeg, type, Splat({this, x.node().operands[0]}, lanes));
  };
  a = widened(a);
  b = widened(b);
  c = widened(c);
  return Pure({op, type, static_cast<int16_t>(lanes), {a.id, b.id, c.id}});
}

BufferId Builder::Shared(int64_t offset, int64_t bytes) {
  kernel_.buffers.push_back({.kind = Buffer::Kind::kShared, .bytes = bytes, .offset = offset});
  return static_cast<BufferId>(kernel_.buffers.size() - 1);
}

BufferId Builder::Argument(int32_t position, int64_t bytes, bool is_exclusive) {
  kernel_.buffers.push_back({.argument = position, .bytes = bytes, .is_exclusive = is_exclusive});
  return static_cast<BufferId>(kernel_.buffers.size() - 1);
}

BufferId Builder::Local(int64_t bytes) {
  kernel_.buffers.push_back({Buffer::Kind::kLocal, 0, bytes});
  return static_cast<BufferId>(kernel_.buffers.size() - 1);
}

BufferId Builder::Table(std::string contents) {
  auto known = std::ranges::find_if(kernel_.buffers, [&](const Buffer& buffer) {
    return buffer.kind == Buffer::Kind::kTable && buffer.contents == contents;
  });
  if (known == kernel_.buffers.end()) {
    const int64_t bytes = std::ssize(contents);
    known = kernel_.buffers.insert(known, {Buffer::Kind::kTable, 0, bytes, std::move(contents)});
  }
  return static_cast<BufferId>(known - kernel_.buffers.begin());
}

Value Builder::Load(Type type, BufferId buffer, Value offset, int lanes, int64_t stride,
                    Value mask) {
  return Pure({Op::kLoad,
               type,
               static_cast<int16_t>(lanes),
               {offset.id, mask.id, kNone},
               static_cast<int32_t>(buffer),
               lanes == 1 ? 0 : stride});
}

Value Builder::LoadWithin(Type type, BufferId buffer, Value offset, int lanes, int64_t stride) {
  return Pure({Op::kLoadWithin,
               type,
               static_cast<int16_t>(lanes),
               {offset.id, kNone, kNone},
               static_cast<int32_t>(buffer),
               stride});
}

Value Builder::Gather(Type type, BufferId buffer, Value base, Value offsets) {
  if (offsets.lanes() == 1) {
    const Value offset = Apply(Op::kCast, Type::kS64, offsets);
    return Load(type, buffer, Apply(Op::kAdd, Type::kS64, base, offset));
  }
  return Pure({Op::kGather,
               type,
               offsets.node().lanes,
               {base.id, offsets.id, kNone},
               static_cast<int32_t>(buffer)});
}

void Builder::Store(BufferId buffer, Value offset, int64_t stride, Value x) {
  Statement({Op::kStore,
             x.type(),
             x.node().lanes,
             {offset.id, x.id, kNone},
             static_cast<int32_t>(buffer),
             x.lanes() == 1 ? 0 : stride});
}

void Builder::Scatter(BufferId buffer, Value base, Value offsets, Value x) {
  Statement({Op::kScatter,
             x.type(),
             x.node().lanes,
             {base.id, x.id, offsets.id},
             static_cast<int32_t>(buffer)});
}

void Builder::Prefetch(Type type, BufferId buffer, Value offset) {
  Statement({Op::kPrefetch, type, 1, {offset.id, kNone, kNone}, static_cast<int32_t>(buffer)});
}

void Builder::Fence() {
  ++epoch_;
  load_floor_ = static_cast<int>(open_.size()) - 1;
}

Value Builder::Thread() { return Pure({.op = Op::kThread, .type = Type::kS32}); }
Value Builder::Task() { return Pure({.op = Op::kTask, .type = Type::kS32}); }

Value Builder::ReadThread(Value x, Value thread) {
  return Statement({Op::kReadThread, x.type(), 1, {x.id, thread.id, kNone}});
}

void Builder::Barrier() {
  Statement({.op = Op::kBarrier});
  Fence();
}

void Builder::Update(Atomic operation, BufferId buffer, Value offset, Value x) {
  Statement({Op::kAtomic,
             x.type(),
             1,
             {offset.id, x.id, kNone},
             static_cast<int32_t>(buffer),
             static_cast<int64_t>(operation)});
}

Value Builder::CompareSwap(BufferId buffer, Value offset, Value expected, Value x) {
  return Statement({Op::kCompareSwap,
                    x.type(),
                    1,
                    {offset.id, expected.id, x.id},
                    static_cast<int32_t>(buffer)});
}

Variable Builder::NewVariable(Value initial) {
  kernel_.variables.push_back({initial.type(), initial.node().lanes});
  const auto variable = static_cast<Variable>(kernel_.variables.size() - 1);
  Set(variable, initial);
  return variable;
}

Value Builder::Get(Variable variable) {
  const auto number = static_cast<int32_t>(variable);
  const VariableType& shape = kernel_.variables[number];
  return Statement({.op = Op::kGet, .type = shape.type, .lanes = shape.lanes, .target = number});
}

void Builder::Set(Variable variable, Value x) {
  const auto number = static_cast<int32_t>(variable);
  x = Splat(x, kernel_.variables[number].lanes);
  Statement({Op::kSet, x.type(), x.node().lanes, {x.id, kNone, kNone}, number});
}

int32_t Builder::OpenBlock(double runs) {
  kernel_.blocks.push_back(
      {.runs = open_.empty() ? runs : runs * kernel_.blocks[open_.back()].runs});
  depths_.push_back(static_cast<int>(open_.size()));
  open_.push_back(static_cast<int32_t>(kernel_.blocks.size()) - 1);
  return open_.back();
}

void Builder::CloseBlock(Node owner) {
  owner.target = open_.back();
  depths_[owner.target] = -1;
  open_.pop_back();
  load_floor_ = std::min(load_floor_, static_cast<int>(open_.size()) - 1);
  Statement(owner);
}

void Builder::For(Value begin, Value end, double trips, absl::FunctionRef<void(Value)> body) {
  const Value index = AddNode({.op = Op::kLoopIndex, .type = Type::kS64}, OpenBlock(trips));
  body(index);
  CloseBlock({.op = Op::kFor, .operands = {begin.id, end.id, index.id}});
}

void Builder::Loop(double trips, absl::FunctionRef<void()> body) {
  OpenBlock(trips);
  body();
  CloseBlock({.op = Op::kLoop});
}

void Builder::BreakUnless(Value condition) {
  Statement({.op = Op::kBreakUnless, .operands = {condition.id, kNone, kNone}});
}

void Builder::If(Value condition, double chance, absl::FunctionRef<void()> body) {
  if (const std::optional<int64_t> known = condition.constant()) {
    if (*known != 0) body();
    return;
  }
  const int outer_floor = std::exchange(floor_, static_cast<int>(open_.size()));
  const int32_t block = OpenBlock(chance);
  kernel_.blocks[block].is_rare = chance < 0.05;
  body();
  CloseBlock({.op = Op::kIf, .operands = {condition.id, kNone, kNone}});
  floor_ = outer_floor;
}

void Builder::ReturnIfCancelled() {
  if (cancel_flag_ != kNone) Statement({.op = Op::kReturnIfSet, .target = cancel_flag_});
}

Kernel Builder::Finish(int64_t tasks) && {
  // Operands have lower numbers than their users, so one sweep from the end finds all that is live.
  std::vector<bool> live(kernel_.nodes.size());
  for (size_t id = live.size(); id-- > 0;) {
    const Node& node = kernel_.nodes[id];
    if (HasEffect(node.op)) live[id] = true;
    if (!live[id]) continue;
    for (int32_t operand : node.operands) {
      if (operand != kNone) live[operand] = true;
    }
  }
  for (Block& block : kernel_.blocks) {
    std::erase_if(block.nodes, [&](int32_t id) { return !live[id]; });
  }
  kernel_.tasks = tasks;
  return std::move(kernel_);
}

}  // namespace hlod::kernel
