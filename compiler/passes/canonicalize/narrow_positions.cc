#include "compiler/passes/canonicalize/narrow_positions.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "compiler/analysis/call_graph.h"
#include "compiler/rewrite/patterns.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

// argmax over s64 positions => convert(argmax over s32 positions)
Instruction* Narrow(const Instruction& reduce, Module& module, Builder& b) {
  const Instruction* positions = reduce.operand(1);
  const Instruction* iota =
      positions->opcode == Opcode::kBroadcast ? positions->operand(0) : positions;
  if (reduce.operand_count() != 4 || iota->opcode != Opcode::kIota ||
      iota->type() != ElementType::kS64 || iota->shape.dim(iota->dimensions[0]) > INT32_MAX ||
      !IsArgExtremeReducer(*reduce.called[0]) || !IsSplatOf(reduce.operand(3), 0) ||
      reduce.operand(0)->type() == iota->type()) {
    return nullptr;
  }
  auto narrow = [](const Shape& shape) {
    return shape.type() == ElementType::kS64 ? shape.WithType(ElementType::kS32) : shape;
  };
  Computation* reducer = module.AddCopyOf(*reduce.called[0]);
  for (Instruction* each : reducer->instructions()) each->shape = narrow(each->shape);
  reducer->root()->shape =
      Shape::Tuple({reducer->root()->operand(0)->shape, reducer->root()->operand(1)->shape});
  Instruction* counted = b.Clone(*iota, {}, narrow(iota->shape));
  if (iota != positions) counted = b.Clone(*positions, {counted}, narrow(positions->shape));
  Instruction narrowed = reduce;
  narrowed.shape = Shape::Tuple({reduce.shape.element(0), narrow(reduce.shape.element(1))});
  narrowed.operands = {reduce.operand(0), counted, reduce.operand(2), b.Int(ElementType::kS32, 0)};
  narrowed.called = {reducer};
  const std::vector<Instruction*> results = b.Leaves(b.Add(std::move(narrowed)));
  return b.Tuple({results[0], b.Convert(results[1], ElementType::kS64)});
}

}  // namespace

absl::StatusOr<bool> NarrowPositions(Module& module) {
  auto has_positions = [](const Instruction* x) {
    return x->opcode == Opcode::kReduce && x->shape.is_tuple();
  };
  bool changed = false;
  for (Computation* computation : ControlComputations(module)) {
    if (std::ranges::none_of(computation->callers_and_effects(), has_positions)) continue;
    changed |= RewriteEach(*computation, Opcode::kReduce,
                           [&](Instruction& x, Rewriter& b) { return Narrow(x, module, b); });
  }
  return changed;
}

}  // namespace hlod
