#include "compiler/analysis/congruence.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "absl/types/span.h"
#include "compiler/analysis/call_graph.h"
#include "compiler/hlo/walk.h"
#include "compiler/rewrite/patterns.h"

namespace hlod {
namespace {

using Node = Congruence::Node;

// Equal reducers are not merged yet, so they are told apart by their last operation alone.
bool MayBeSameOperation(const Instruction& a, const Instruction& b) {
  auto root = [](const Computation* callee) { return callee->root()->opcode; };
  return a.HasSameOperationButForCallees(b) &&
         std::ranges::equal(a.called, b.called, {}, root, root);
}

bool KeepsConstant(const Instruction& x) {
  if (x.opcode == Opcode::kConstant) return x.shape.is_array() && x.shape.rank() == 0;
  return IsElementwise(x.opcode) || x.opcode == Opcode::kBroadcast || x.opcode == Opcode::kReshape;
}

}  // namespace

class CongruenceBuilder {
 public:
  explicit CongruenceBuilder(Congruence& result) : nodes_(result.nodes_), places_(result.places_) {}

  // Callees come first.
  void Add(const Computation& computation);
  void Close();

 private:
  using Leaves = absl::InlinedVector<int32_t, 2>;

  Leaves LeavesOf(const Instruction* x) const {
    const auto first = leaves_.begin() + places_[x].first_leaf;
    return {first, first + x->shape.leaf_count()};
  }
  Leaves NewLeaves(const Instruction& x);
  Leaves Operation(const Instruction& x);
  Leaves Boundary(const Instruction& x);
  void Flow(const Instruction* from, const Leaves& to);

  int32_t ClassOf(int32_t node);
  size_t HashOf(const Node& node);
  bool AreCongruent(const Node& a, const Node& b);
  int32_t Append(Node node);
  int32_t TwinOf(const Node& node, int32_t number);
  int32_t Intern(Node node);

  std::vector<Node>& nodes_;
  InstructionTable<Congruence::Place>& places_;
  std::vector<int32_t> leaves_;

  // By hash. An entry may be out of date, so a match is checked.
  absl::flat_hash_map<size_t, absl::InlinedVector<int32_t, 1>> known_;
  std::vector<std::pair<int32_t, int32_t>> to_merge_;
};

int32_t CongruenceBuilder::ClassOf(int32_t node) {
  while (nodes_[node].class_number != node) {
    int32_t& parent = nodes_[node].class_number;
    node = parent = nodes_[parent].class_number;
  }
  return node;
}

size_t CongruenceBuilder::HashOf(const Node& node) {
  size_t hash = node.operation != nullptr ? HashOfOperation(*node.operation) : node.leaf;
  for (const int32_t operand : node.operands) hash = absl::HashOf(hash, ClassOf(operand));
  return hash;
}

bool CongruenceBuilder::AreCongruent(const Node& a, const Node& b) {
  auto class_of = [&](int32_t node) { return ClassOf(node); };
  return a.leaf == b.leaf && std::ranges::equal(a.operands, b.operands, {}, class_of, class_of) &&
         (a.operation == nullptr || MayBeSameOperation(*a.operation, *b.operation));
}

int32_t CongruenceBuilder::Append(Node node) {
  for (const int32_t operand : node.operands) {
    ++nodes_[operand].uses;
    nodes_[operand].last_user = node.operation;
  }
  node.class_number = static_cast<int32_t>(nodes_.size());
  return nodes_.emplace_back(std::move(node)).class_number;
}

// If no known node is congruent, this one becomes known as `number`.
int32_t CongruenceBuilder::TwinOf(const Node& node, int32_t number) {
  auto& candidates = known_[HashOf(node)];
  for (const int32_t other : candidates) {
    if (AreCongruent(node, nodes_[other])) return other;
  }
  return candidates.emplace_back(number);
}

int32_t CongruenceBuilder::Intern(Node node) {
  const int32_t number = TwinOf(node, static_cast<int32_t>(nodes_.size()));
  return number < std::ssize(nodes_) ? number : Append(std::move(node));
}

CongruenceBuilder::Leaves CongruenceBuilder::NewLeaves(const Instruction& x) {
  Leaves leaves(x.shape.leaf_count());
  for (int32_t& leaf : leaves) leaf = Append({});
  return leaves;
}

CongruenceBuilder::Leaves CongruenceBuilder::Operation(const Instruction& x) {
  Node node = {.operation = &x, .is_constant = KeepsConstant(x)};
  for (const Instruction* operand : x.operands) {
    for (const int32_t leaf : LeavesOf(operand)) {
      node.operands.push_back(leaf);
      node.is_constant &= nodes_[leaf].is_constant;
    }
  }
  const int32_t whole = places_[&x].node = Intern(std::move(node));
  if (!x.shape.is_tuple()) return {whole};
  Leaves leaves;
  for (int64_t leaf = 0; leaf < x.shape.leaf_count(); ++leaf)
    leaves.push_back(Intern({.leaf = leaf, .operands = {whole}}));
  return leaves;
}

void CongruenceBuilder::Flow(const Instruction* from, const Leaves& to) {
  const Leaves sources = LeavesOf(from);
  for (size_t i = 0; i < sources.size(); ++i) {
    ++nodes_[sources[i]].uses;
    nodes_[sources[i]].last_user = nullptr;
    to_merge_.emplace_back(sources[i], to[i]);
  }
}

CongruenceBuilder::Leaves CongruenceBuilder::Boundary(const Instruction& x) {
  const Leaves results = NewLeaves(x);
  auto parameter = [&](size_t callee, int64_t number) {
    return x.called[callee]->Parameters()[number];
  };
  switch (x.opcode) {
    case Opcode::kWhile:
      for (const Instruction* state : {parameter(0, 0), parameter(1, 0), x.called[0]->root()})
        Flow(state, results);
      [[fallthrough]];
    case Opcode::kOptBarrier:
      Flow(x.operand(0), results);
      break;
    case Opcode::kConditional:
      for (size_t branch = 0; branch < x.called.size(); ++branch) {
        Flow(x.operands[branch + 1], LeavesOf(parameter(branch, 0)));
        Flow(x.called[branch]->root(), results);
      }
      break;
    default:
      break;  // Nothing is known of the rest, which is a side effect or a call left in place.
  }
  return results;
}

void CongruenceBuilder::Add(const Computation& computation) {
  known_ = {};
  known_.reserve(computation.size());
  for (const Instruction* each : Walk(computation)) {
    Leaves leaves;
    switch (each->opcode) {
      case Opcode::kGetTupleElement: {
        const Instruction* tuple = each->operand(0);
        const auto first =
            leaves_.begin() + places_[tuple].first_leaf + tuple->shape.first_leaf_of(each->number);
        leaves.assign(first, first + each->shape.leaf_count());
        break;
      }
      case Opcode::kCopy:
      case Opcode::kTuple:
        for (const Instruction* operand : each->operands)
          std::ranges::copy(LeavesOf(operand), std::back_inserter(leaves));
        break;
      case Opcode::kCall:
      case Opcode::kConditional:
      case Opcode::kCustomCall:
      case Opcode::kOptBarrier:
      case Opcode::kParameter:
      case Opcode::kWhile:
        leaves = Boundary(*each);
        break;
      default:
        leaves = HasSideEffect(each->opcode) ? Boundary(*each) : Operation(*each);
    }
    places_[each].first_leaf = std::ssize(leaves_);
    if (each->shape.is_array()) places_[each].node = leaves[0];
    leaves_.insert(leaves_.end(), leaves.begin(), leaves.end());
  }
  Flow(computation.root(), LeavesOf(computation.root()));
}

// When two classes merge, only the users of the one with fewer users are looked at again.
void CongruenceBuilder::Close() {
  known_ = {};
  known_.reserve(nodes_.size());
  std::vector<absl::InlinedVector<int32_t, 2>> users(nodes_.size());
  std::vector<int32_t> stale;
  for (int32_t node = 0; node < std::ssize(nodes_); ++node) {
    for (const int32_t operand : nodes_[node].operands) users[operand].push_back(node);
    if (nodes_[node].operation != nullptr || nodes_[node].leaf >= 0) stale.push_back(node);
  }
  while (!stale.empty() || !to_merge_.empty()) {
    for (const int32_t node : std::exchange(stale, {})) {
      if (const int32_t twin = TwinOf(nodes_[node], node); twin != node)
        to_merge_.emplace_back(node, twin);
    }
    for (const auto& [a, b] : std::exchange(to_merge_, {})) {
      int32_t from = ClassOf(a);
      int32_t into = ClassOf(b);
      if (from == into) continue;
      if (users[from].size() > users[into].size()) std::swap(from, into);
      nodes_[from].class_number = into;
      stale.insert(stale.end(), users[from].begin(), users[from].end());
      users[into].insert(users[into].end(), users[from].begin(), users[from].end());
      users[from].clear();
    }
    std::ranges::sort(stale);
    stale.erase(std::ranges::unique(stale).begin(), stale.end());
  }
  known_.clear();
  for (int32_t number = 0; number < std::ssize(nodes_); ++number) {
    Node& node = nodes_[number];
    node.class_number = ClassOf(number);
    node.first_twin = node.operation != nullptr ? TwinOf(node, number) : number;
  }
}

Congruence::Congruence(const Module& module) : Congruence(ControlComputations(module)) {}

Congruence::Congruence(const std::vector<Computation*>& computations) : places_(computations) {
  CongruenceBuilder builder(*this);
  for (const Computation* computation : computations) builder.Add(*computation);
  builder.Close();
}

}  // namespace hlod
