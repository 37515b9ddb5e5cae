#include "compiler/passes/simplify/pin_twins.h"

#include <algorithm>
#include <vector>

#include "compiler/analysis/call_graph.h"
#include "compiler/analysis/congruence.h"
#include "compiler/passes/simplify/contract_multiply_adds.h"
#include "compiler/rewrite/patterns.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

using Node = Congruence::Node;

bool Is(const Instruction* x, Opcode opcode) { return x != nullptr && x->opcode == opcode; }

// What holds for a class of values.
struct Values {
  bool has_product = false;
  bool are_contractible = true;  // Each is a product that only one add or subtract uses.
};

// What holds for some twins.
struct Twins {
  int32_t count = 0;
  bool are_constants = true;     // They will be folded alike.
  bool are_plain_powers = true;  // They have constant exponents, and will be spelled out alike.
};

std::vector<Values> DescribeClasses(const std::vector<Node>& nodes) {
  std::vector<Values> classes(nodes.size());
  for (const Node& node : nodes) {
    Values& values = classes[node.class_number];
    const bool is_product = Is(node.operation, Opcode::kMultiply);
    values.has_product |= is_product;
    values.are_contractible &=
        is_product && node.uses == 1 && !node.is_constant &&
        (Is(node.last_user, Opcode::kAdd) || Is(node.last_user, Opcode::kSubtract));
  }
  return classes;
}

std::vector<Twins> DescribeTwins(const std::vector<Node>& nodes) {
  std::vector<Twins> groups(nodes.size());
  for (const Node& node : nodes) {
    Twins& twins = groups[node.first_twin];
    ++twins.count;
    twins.are_constants &= node.is_constant;
    twins.are_plain_powers &= Is(node.operation, Opcode::kPower) &&
                              !nodes[node.operands[0]].is_constant &&
                              nodes[node.operands[1]].is_constant;
  }
  return groups;
}

// A maximum, say, is the same in any order.
bool Rounds(const Instruction& x) {
  if (!MayRound(x.opcode) || !x.shape.is_array() || !IsFloat(RealTypeOf(x.type()))) return false;
  if (x.opcode == Opcode::kAbs || x.opcode == Opcode::kSign) return IsComplex(x.operand(0)->type());
  if (x.called.empty()) return true;
  const std::optional<Opcode> reducer = AsCommutativeReducer(*x.called[0]);
  return reducer == Opcode::kAdd || reducer == Opcode::kMultiply;
}

}  // namespace

absl::StatusOr<bool> PinTwins(Module& module) {
  const std::vector<Computation*> computations = ControlComputations(module);
  // Within one computation, `cse` leaves one copy of each expression.
  if (computations.size() == 1 && !computations[0]->Contains(Opcode::kOptBarrier)) return false;

  const Congruence congruence(module);
  const std::vector<Node>& nodes = congruence.nodes();
  const std::vector<Values> classes = DescribeClasses(nodes);
  const std::vector<Twins> groups = DescribeTwins(nodes);
  bool changed = false;
  for (Computation* computation : computations) {
    bool has_sums = false;
    for (Instruction* each : computation->instructions()) {
      if (!Rounds(*each)) continue;
      const Node& node = nodes[congruence.NodeOf(each)];
      const Twins& twins = groups[node.first_twin];
      if (twins.count < 2 || twins.are_constants || twins.are_plain_powers ||
          classes[node.class_number].are_contractible)
        continue;
      changed |= !std::exchange(each->pinned, true);
      has_sums |= each->opcode == Opcode::kAdd || each->opcode == Opcode::kSubtract;
    }
    if (!has_sums) continue;
    changed |= Rewrite(*computation, [&](Instruction& sum, Rewriter& b) -> Instruction* {
      auto summand = [&](int64_t side) -> Summand {
        const Node& node = nodes[nodes[congruence.NodeOf(&sum)].operands[side]];
        const Values& values = classes[node.class_number];
        return {values.has_product, values.are_contractible ? node.operation : nullptr};
      };
      return sum.pinned ? Contract(sum, summand, b) : nullptr;
    });
  }
  return changed;
}

}  // namespace hlod
