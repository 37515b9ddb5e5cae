#include "compiler/passes/pipeline.h"

#include <algorithm>
#include <initializer_list>

#include "compiler/base/status_macros.h"
#include "compiler/memory/insert_copies.h"
#include "compiler/memory/schedule.h"
#include "compiler/passes/canonicalize/canonicalize_sorts.h"
#include "compiler/passes/canonicalize/narrow_positions.h"
#include "compiler/passes/canonicalize/select_one_hots.h"
#include "compiler/passes/canonicalize/widen_scatter_sums.h"
#include "compiler/passes/expand/expand.h"
#include "compiler/passes/expand/expand_collectives.h"
#include "compiler/passes/expand/inline_calls.h"
#include "compiler/passes/expand/inline_maps.h"
#include "compiler/passes/expand/pad_dynamic_dimensions.h"
#include "compiler/passes/fusion/alternate_buffers.h"
#include "compiler/passes/loops/defer_loop_products.h"
#include "compiler/passes/loops/fold_known_values.h"
#include "compiler/passes/loops/hoist_loop_invariants.h"
#include "compiler/passes/loops/map_loops.h"
#include "compiler/passes/loops/prune_loop_state.h"
#include "compiler/passes/loops/remove_short_loops.h"
#include "compiler/passes/loops/shrink_updates.h"
#include "compiler/passes/loops/sink_loop_constants.h"
#include "compiler/passes/loops/sink_sums.h"
#include "compiler/passes/loops/stacks.h"
#include "compiler/passes/loops/unroll_loops.h"
#include "compiler/passes/loops/update_rows.h"
#include "compiler/passes/partition/partition.h"
#include "compiler/passes/simplify/contract_multiply_adds.h"
#include "compiler/passes/simplify/eliminate_common_subexpressions.h"
#include "compiler/passes/simplify/eliminate_dead_code.h"
#include "compiler/passes/simplify/fold_constants.h"
#include "compiler/passes/simplify/pin_twins.h"
#include "compiler/passes/simplify/simplify.h"

namespace hlod {
namespace {

using Passes = std::vector<Pass>;

struct Phase {
  Passes passes;
  Passes clean_up;  // Runs if any of the passes changed the module.
};

Passes Join(std::initializer_list<Passes> lists) {
  Passes all;
  for (const Passes& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

// docs/passes.md gives the reason for each pass's place.
std::vector<Phase> PhasesFor(const TargetDescription& target) {
  const Pass dce = {"dce", EliminateDeadCode};
  const Pass prune_loop_state = {"prune-loop-state", PruneLoopState};
  const Pass sink_loop_constants = {"sink-loop-constants", SinkLoopConstants};
  const Passes tidy = {{"simplify", Simplify}, {"cse", EliminateCommonSubexpressions}, dce};

  const Passes expand = {
      {"expand-bitcasts", ExpandBitcasts},
      {"pad-dynamic-dimensions", PadDynamicDimensions},
      {"partition", Partition},
      {"expand-collectives", ExpandCollectives},
      {"inline-calls", InlineCalls},
      {"expand-operations", ExpandOperations},
      {"inline-maps", InlineMaps},
      {"pin-twins", PinTwins},
  };
  const Passes shorten_loops = {
      sink_loop_constants,
      {"fold-known-values", FoldKnownValues},
      {"remove-short-loops", RemoveShortLoops},
      {"unroll-loops", UnrollLoops},
      {"defer-loop-products", DeferLoopProducts},
      prune_loop_state,
  };
  const Passes unstack = {{"broadcast-invariant-stacks", BroadcastInvariantStacks},
                          {"update-rows", UpdateRowsInPlace}};
  const Passes sink_broadcasts = Join({tidy, {sink_loop_constants, prune_loop_state}, tidy});
  const Passes canonicalize = Join({
      {{"select-one-hots", SelectOneHots}},
      {{"sink-sums", SinkSums}, {"shrink-sums", ShrinkSums}, {"shrink-selects", ShrinkSelects}},
      {{"map-loops", MapLoops}},
      target.canonicalize,
      {{"canonicalize-sorts", CanonicalizeSorts, VerifySorts}},
      {{"narrow-positions", NarrowPositions}},
      target.parallelize,
      {{"widen-scatter-sums", WidenScatterSums}},
  });
  const Passes hoist = {{"hoist-loop-invariants", HoistLoopInvariants}, prune_loop_state};
  const Passes contract = {{"contract-multiply-adds", ContractMultiplyAdds}, dce};
  const Passes plan_memory = {
      {"alternate-buffers", AlternateBuffers},
      {"schedule", Schedule},
      {"insert-copies", InsertCopies},
  };
  return {{Join({target.prepare, expand, tidy})},
          {shorten_loops, tidy},
          {unstack, sink_broadcasts},
          {canonicalize, tidy},
          {hoist, tidy},
          {{{"allocate-stacks", AllocateStacks}}},
          {contract},
          {target.fuse},
          {plan_memory}};
}

// Returns whether any changed the module.
absl::StatusOr<bool> RunAll(const Passes& list, Module& module, PassManager& passes) {
  bool any = false;
  for (const Pass& pass : list) {
    if (pass.establishes != nullptr) passes.Require(pass.establishes);
    HLOD_ASSIGN_OR_RETURN(const bool changed, passes.Run(pass, module));
    any |= changed;
  }
  return any;
}

}  // namespace

absl::Status RunPipeline(Module& module, PassManager& passes) {
  for (const Phase& phase : PhasesFor(passes.target())) {
    HLOD_ASSIGN_OR_RETURN(const bool changed, RunAll(phase.passes, module, passes));
    if (changed) HLOD_RETURN_IF_ERROR(RunAll(phase.clean_up, module, passes).status());
  }
  return absl::OkStatus();
}

std::vector<Pass> PassesFor(const TargetDescription& target) {
  Passes all = {{"fold-constants", FoldConstants}};  // The pipeline runs it within `simplify`.
  for (const Phase& phase : PhasesFor(target)) {
    for (const Pass& pass : phase.passes) {
      if (std::ranges::count(all, pass.name, &Pass::name) == 0) all.push_back(pass);
    }
  }
  return all;
}

}  // namespace hlod
