#include "compiler/passes/simplify/contract_multiply_adds.h"

#include "compiler/analysis/call_graph.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {

Instruction* Contract(const Instruction& sum, absl::FunctionRef<Summand(int64_t)> summand,
                      Builder& b) {
  const bool subtracts = sum.opcode == Opcode::kSubtract;
  if (sum.opcode != Opcode::kAdd && !subtracts) return nullptr;
  if (sum.type() != ElementType::kF32 && sum.type() != ElementType::kF64) return nullptr;
  const Summand left = summand(0);
  const Summand right = summand(1);
  // With a product on both sides, rounding only one would keep a * b - b * a from being zero.
  if (subtracts && left.is_product && right.is_product) return nullptr;

  // c + a * b => multiply-add(a, b, c), c - a * b => multiply-add(-a, b, c)
  if (const Instruction* product = right.contractible) {
    Instruction* a = product->operand(0);
    return b.Add(
        Opcode::kMultiplyAdd, sum.shape,
        {subtracts ? b.Unary(Opcode::kNegate, a) : a, product->operand(1), sum.operand(0)});
  }
  // a * b + c => multiply-add(a, b, c), a * b - c => multiply-add(a, b, -c)
  if (const Instruction* product = left.contractible) {
    Instruction* c = sum.operand(1);
    return b.Add(
        Opcode::kMultiplyAdd, sum.shape,
        {product->operand(0), product->operand(1), subtracts ? b.Unary(Opcode::kNegate, c) : c});
  }
  return nullptr;
}

absl::StatusOr<bool> ContractMultiplyAdds(Module& module) {
  auto contract = [](Instruction& sum, Rewriter& b) -> Instruction* {
    auto summand = [&](int64_t side) -> Summand {
      const Instruction* x = sum.operand(side);
      if (x->opcode != Opcode::kMultiply) return {};
      return {true, b.UseCount(x) == 1 && !x->pinned ? x : nullptr};
    };
    return sum.pinned ? nullptr : Contract(sum, summand, b);
  };
  bool changed = false;
  for (Computation* computation : ControlComputations(module)) {
    changed |= computation->Contains(Opcode::kMultiply) && Rewrite(*computation, contract);
  }
  return changed;
}

}  // namespace hlod
