#include "compiler/passes/loops/unroll_loops.h"

#include <optional>

#include "compiler/analysis/call_graph.h"
#include "compiler/analysis/loop_analysis.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

// Nothing if the body holds what would not fuse with the next trip.
std::optional<int64_t> CodeSizeIfFused(const Computation& body, const PassTuning& tuning) {
  int64_t count = 0;
  for (const Instruction* each : body.instructions()) {
    switch (each->opcode) {
      case Opcode::kBroadcast:
      case Opcode::kConstant:
      case Opcode::kGetTupleElement:
      case Opcode::kParameter:
      case Opcode::kReshape:
      case Opcode::kTuple:
        break;
      case Opcode::kConcatenate:
      case Opcode::kDynamicSlice:
      case Opcode::kSlice:
        if (each->operand(0)->shape.element_count() > tuning.loops.max_unrolled_table)
          return std::nullopt;
        break;
      default:
        if (!IsElementwise(each->opcode)) return std::nullopt;
        count += IsCostly(each->opcode) ? tuning.costs.costly_code_size : 1;
    }
  }
  return count;
}

}  // namespace

absl::StatusOr<bool> UnrollLoops(Module& module, const PassTuning& tuning) {
  const SideEffects effects(module);
  auto unroll = [&](Instruction& loop, Rewriter& b) -> Instruction* {
    const Computation& body = *loop.called[0];
    const std::optional<int64_t> trips = TripCount(loop);
    if (!trips || *trips > tuning.loops.max_unrolled_iterations ||
        body.size() > tuning.loops.max_unrolled_body || effects.Has(loop))
      return nullptr;
    const std::optional<int64_t> size = CodeSizeIfFused(body, tuning);
    if (!size || *size * *trips > tuning.loops.max_unrolled_code_size) return nullptr;
    Instruction* state = loop.operand(0);
    for (int64_t trip = 0; trip < *trips; ++trip) state = b.Inline(body, {state});
    return state;
  };
  bool changed = false;
  for (Computation* computation : ControlComputations(module)) {
    changed |= RewriteEach(*computation, Opcode::kWhile, unroll);
  }
  return changed;
}

}  // namespace hlod
