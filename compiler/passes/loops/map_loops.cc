#include "compiler/passes/loops/map_loops.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "compiler/analysis/call_graph.h"
#include "compiler/analysis/loop_analysis.h"
#include "compiler/analysis/use_table.h"
#include "compiler/rewrite/lift.h"
#include "compiler/rewrite/patterns.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

// Whether all but the root works element by element on arrays of the given sizes, and on scalars.
bool IsPointwise(const Computation& computation, const Dims& sizes) {
  return std::ranges::all_of(computation.instructions(), [&](const Instruction* each) {
    if (each == computation.root() || each->opcode == Opcode::kParameter) return true;
    if (!each->shape.is_array()) return false;
    if (each->shape.rank() > 0 && each->shape.dims() != sizes) return false;
    return IsElementwise(each->opcode) || StateElementOf(each).has_value() ||
           (each->opcode == Opcode::kConstant && each->shape.rank() == 0) ||
           (each->opcode == Opcode::kBroadcast && each->dimensions.empty());
  });
}

using Pairs = absl::flat_hash_set<std::pair<const Instruction*, const Instruction*>>;

// For values of two computations on the same state.
bool AreEqual(const Instruction* a, const Instruction* b, Pairs& seen) {
  if (!seen.emplace(a, b).second) return true;
  return a->HasSameOperation(*b) &&
         std::ranges::equal(a->operands, b->operands,
                            [&](auto* x, auto* y) { return AreEqual(x, y, seen); });
}

// The computation on scalars that gives `results`, as a tuple unless `alone`.
Computation* OnScalars(const Computation& computation, const Shape& state,
                       Builder::Operands results, bool alone, Module& module) {
  Builder b(*module.AddComputation(computation.name()));
  std::vector<Instruction*> values(computation.size());
  for (const Instruction* each : computation.instructions()) {
    if (each == computation.root()) continue;
    Instruction::List operands;
    for (const Instruction* operand : each->operands) operands.push_back(values[operand->id]);
    if (each->opcode == Opcode::kParameter) {
      values[each->id] = b.Parameter(0, state);
    } else {
      values[each->id] = each->opcode == Opcode::kBroadcast
                             ? operands[0]
                             : b.Clone(*each, operands, Shape::Scalar(each->type()));
    }
  }
  Instruction::List roots;
  for (const Instruction* result : results) roots.push_back(values[result->id]);
  b.computation().set_root(alone ? roots[0] : b.Tuple(roots));
  return &b.computation();
}

Instruction* MapLoop(const Instruction& loop, const PassTuning::Loops& tuning, Module& module,
                     Rewriter& b) {
  const Computation& body = *loop.called[0];
  const Computation& condition = *loop.called[1];
  const Instruction* any = condition.root();
  if (any->opcode != Opcode::kReduce || AsCommutativeReducer(*any->called[0]) != Opcode::kOr ||
      !IsSplatOf(any->operand(1), 0) || body.root()->opcode != Opcode::kTuple) {
    return nullptr;
  }
  Instruction* active = any->operand(0);
  const Dims& sizes = active->shape.dims();
  if (Product(sizes) < tuning.min_mapped_elements ||
      std::max(body.size(), condition.size()) > tuning.max_mapped_body ||
      !IsPointwise(condition, sizes) || !IsPointwise(body, sizes))
    return nullptr;

  Pairs seen;
  std::vector<Instruction*> next;
  std::vector<Shape> scalars;
  for (Instruction* result : body.root()->operands) {
    const auto element = std::ssize(next);
    const bool changes = StateElementOf(result) != element;
    if (changes &&
        (result->opcode != Opcode::kSelect || StateElementOf(result->operand(2)) != element ||
         !AreEqual(result->operand(0), active, seen))) {
      return nullptr;
    }
    next.push_back(changes ? result->operand(1) : result);
    scalars.push_back(Shape::Scalar(result->type()));
  }
  const Shape state = Shape::Tuple(scalars);
  std::vector<Instruction*> results = b.Leaves(loop.operand(0));
  std::vector<Instruction*> initial;
  initial.reserve(results.size());
  for (Instruction* leaf : results)
    initial.push_back(leaf->shape.rank() == 0 ? b.Broadcast(leaf, sizes) : leaf);
  for (int64_t element = 0; element < std::ssize(next); ++element) {
    if (next[element] == body.root()->operand(element)) continue;
    Builder mapped(*module.AddComputation("each_element"));
    std::vector<Instruction*> parameters;
    parameters.reserve(scalars.size());
    for (const Shape& scalar : scalars)
      parameters.push_back(mapped.Parameter(std::ssize(parameters), scalar));
    Computation* test = OnScalars(condition, state, {active}, true, module);
    Instruction* done =
        mapped.While(mapped.Tuple(parameters), test, OnScalars(body, state, next, false, module));
    mapped.computation().set_root(mapped.GetTupleElement(done, element));
    results[element] = ApplyToArrays(mapped.computation(), initial, b);
  }
  return b.Tuple(results);
}

}  // namespace

absl::StatusOr<bool> MapLoops(Module& module, const PassTuning& tuning) {
  bool changed = false;
  for (Computation* computation : ControlComputations(module)) {
    if (std::ranges::count(computation->instructions(), Opcode::kWhile, &Instruction::opcode) ==
        0) {
      continue;
    }
    const UseTable uses(*computation);
    changed |= RewriteEach(*computation, Opcode::kWhile, [&](Instruction& loop, Rewriter& b) {
      return std::ssize(uses.UsersOf(&loop)) <= tuning.loops.max_mapped_results
                 ? MapLoop(loop, tuning.loops, module, b)
                 : nullptr;
    });
  }
  return changed;
}

}  // namespace hlod
