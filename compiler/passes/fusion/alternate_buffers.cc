#include "compiler/passes/fusion/alternate_buffers.h"

#include <algorithm>
#include <optional>

#include "compiler/analysis/call_graph.h"
#include "compiler/analysis/locality.h"
#include "compiler/analysis/loop_analysis.h"
#include "compiler/analysis/stage.h"
#include "compiler/rewrite/patterns.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

bool WouldCopy(const Computation& body, int64_t element, int64_t min_bytes) {
  const Instruction* next = body.root()->operand(element);
  const Instruction* writer = ProducerOf(next);
  if (next->shape.byte_size() < min_bytes || writer->opcode != Opcode::kFusion ||
      (IsLoopFusion(*writer) && AnalyzeStage(*writer->called[0]).kind == StageKind::kUpdate)) {
    return false;
  }
  next = StripReshapes(next);
  for (int64_t i = 0; i < writer->operand_count(); ++i) {
    if (StateElementOf(writer->operand(i)) == element && !CanShareBuffer(*writer, i, next->number))
      return true;
  }
  return false;
}

// Each tiled fusion needs a computation of its own.
Instruction* AddTrip(const Computation& body, Instruction* state, Module& module, Builder& b) {
  const int64_t first = b.computation().size();
  Instruction* next = b.Inline(body, {state});
  for (Instruction* each : absl::MakeConstSpan(b.computation().instructions()).subspan(first)) {
    if (IsTiledFusion(*each)) each->called[0] = module.AddCopyOf(*each->called[0]);
  }
  return next;
}

}  // namespace

absl::StatusOr<bool> AlternateBuffers(Module& module, const PassTuning& tuning) {
  if (ControlComputations(module).size() == 1) return false;
  const SideEffects effects(module);
  bool changed = false;
  for (Computation* computation : ControlComputations(module)) {
    changed |= RewriteEach(
        *computation, Opcode::kWhile, [&](Instruction& loop, Rewriter& b) -> Instruction* {
          const Computation& body = *loop.called[0];
          auto nests = [](const Instruction* each) { return IsControlFlow(*each); };
          if (body.size() > tuning.loops.max_alternated_body ||
              body.root()->opcode != Opcode::kTuple || effects.Has(loop) ||
              std::ranges::any_of(body.instructions(), nests) ||
              std::ranges::none_of(Sequence(body.root()->operand_count()), [&](int64_t i) {
                return WouldCopy(body, i, tuning.loops.min_alternated_bytes);
              })) {
            return nullptr;
          }
          const std::optional<int64_t> trips = FusedTripCount(loop);
          if (!trips || *trips < tuning.loops.min_alternated_iterations) return nullptr;
          Builder twice(*module.AddComputation(body.name()));
          Instruction* halfway = AddTrip(body, twice.Parameter(0, loop.shape), module, twice);
          twice.computation().set_root(AddTrip(body, halfway, module, twice));
          Instruction* state =
              *trips % 2 == 0 ? loop.operand(0) : AddTrip(body, loop.operand(0), module, b);
          return b.While(state, loop.called[1], &twice.computation());
        });
  }
  return changed;
}

}  // namespace hlod
