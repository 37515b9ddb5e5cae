#include "compiler/passes/pipeline.h"

#include <initializer_list>

#include "compiler/base/status_macros.h"
#include "compiler/memory/insert_copies.h"
#include "compiler/memory/schedule.h"
#include "compiler/passes/alternate_buffers.h"
#include "compiler/passes/canonicalize_convolutions.h"
#include "compiler/passes/canonicalize_dots.h"
#include "compiler/passes/canonicalize_gpu_convolutions.h"
#include "compiler/passes/canonicalize_sorts.h"
#include "compiler/passes/contract_multiply_adds.h"
#include "compiler/passes/defer_loop_products.h"
#include "compiler/passes/eliminate_common_subexpressions.h"
#include "compiler/passes/eliminate_dead_code.h"
#include "compiler/passes/expand.h"
#include "compiler/passes/fold_constants.h"
#include "compiler/passes/fold_known_values.h"
#include "compiler/passes/fuse_loops.h"
#include "compiler/passes/fuse_tiles.h"
#include "compiler/passes/hoist_loop_invariants.h"
#include "compiler/passes/inline_calls.h"
#include "compiler/passes/inline_maps.h"
#include "compiler/passes/map_loops.h"
#include "compiler/passes/narrow_positions.h"
#include "compiler/passes/pad_dynamic_dimensions.h"
#include "compiler/passes/pin_twins.h"
#include "compiler/passes/prune_loop_state.h"
#include "compiler/passes/remove_short_loops.h"
#include "compiler/passes/rotate_short_axes.h"
#include "compiler/passes/simplify.h"
#include "compiler/passes/sink_loop_constants.h"
#include "compiler/passes/split_reductions.h"
#include "compiler/passes/split_scatters.h"
#include "compiler/passes/unroll_loops.h"
#include "compiler/passes/widen_scatter_sums.h"

namespace hlod {
namespace {

constexpr Pass kExpandBitcasts = {"expand-bitcasts", ExpandBitcasts};
constexpr Pass kInlineCalls = {"inline-calls", InlineCalls};
constexpr Pass kExpandOperations = {"expand-operations", ExpandOperations};
constexpr Pass kInlineMaps = {"inline-maps", InlineMaps};
constexpr Pass kUnrollLoops = {"unroll-loops", UnrollLoops};
constexpr Pass kRotateShortAxes = {"rotate-short-axes", RotateShortAxes};
constexpr Pass kAlternateBuffers = {"alternate-buffers", AlternateBuffers};
constexpr Pass kMapLoops = {"map-loops", MapLoops};
constexpr Pass kCanonicalizeSorts = {"canonicalize-sorts", CanonicalizeSorts};
constexpr Pass kCanonicalizeConvolutions = {"canonicalize-convolutions", CanonicalizeConvolutions};
constexpr Pass kSimplify = {"simplify", Simplify};
constexpr Pass kFoldConstants = {"fold-constants", FoldConstants};
constexpr Pass kCse = {"cse", EliminateCommonSubexpressions};
constexpr Pass kDce = {"dce", EliminateDeadCode};
constexpr Pass kPadDynamicDimensions = {"pad-dynamic-dimensions", PadDynamicDimensions};
constexpr Pass kSinkLoopConstants = {"sink-loop-constants", SinkLoopConstants};
constexpr Pass kFoldKnownValues = {"fold-known-values", FoldKnownValues};
constexpr Pass kRemoveShortLoops = {"remove-short-loops", RemoveShortLoops};
constexpr Pass kPruneLoopState = {"prune-loop-state", PruneLoopState};
constexpr Pass kDeferLoopProducts = {"defer-loop-products", DeferLoopProducts};
constexpr Pass kHoistLoopInvariants = {"hoist-loop-invariants", HoistLoopInvariants};
constexpr Pass kCanonicalizeDots = {"canonicalize-dots", CanonicalizeDots};
constexpr Pass kNarrowPositions = {"narrow-positions", NarrowPositions};
constexpr Pass kSplitReductions = {"split-reductions", SplitReductions};
constexpr Pass kSplitScatters = {"split-scatters", SplitScatters};
constexpr Pass kContractMultiplyAdds = {"contract-multiply-adds", ContractMultiplyAdds};
constexpr Pass kPinTwins = {"pin-twins", PinTwins};
constexpr Pass kWidenScatterSums = {"widen-scatter-sums", WidenScatterSums};
constexpr Pass kFuseLoops = {"fuse-loops", FuseLoops};
constexpr Pass kCanonicalizeGpuConvolutions = {"canonicalize-gpu-convolutions",
                                               CanonicalizeGpuConvolutions};
constexpr Pass kCanonicalizeGpuDots = {"canonicalize-gpu-dots", CanonicalizeGpuDots};
constexpr Pass kFuseGpuLoops = {"fuse-gpu-loops", FuseGpuLoops};
constexpr Pass kFuseTiles = {"fuse-tiles", FuseTiles};
constexpr Pass kSchedule = {"schedule", Schedule};
constexpr Pass kInsertCopies = {"insert-copies", InsertCopies};

constexpr Pass kAllPasses[] = {
    kExpandBitcasts,
    kInlineCalls,
    kExpandOperations,
    kInlineMaps,
    kUnrollLoops,
    kMapLoops,
    kRotateShortAxes,
    kCanonicalizeSorts,
    kCanonicalizeConvolutions,
    kSimplify,
    kFoldConstants,
    kCse,
    kDce,
    kPadDynamicDimensions,
    kSinkLoopConstants,
    kFoldKnownValues,
    kRemoveShortLoops,
    kPruneLoopState,
    kDeferLoopProducts,
    kHoistLoopInvariants,
    kCanonicalizeDots,
    kNarrowPositions,
    kSplitReductions,
    kSplitScatters,
    kWidenScatterSums,
    kPinTwins,
    kContractMultiplyAdds,
    kFuseLoops,
    kFuseTiles,
    kAlternateBuffers,
    kSchedule,
    kInsertCopies,
    kCanonicalizeGpuConvolutions,
    kCanonicalizeGpuDots,
    kFuseGpuLoops,
};

struct Phase {
  std::vector<Pass> passes;
  std::vector<Pass> clean_up;  // Runs if any of the passes changed the module.
};

std::vector<Phase> PhasesFor(Hardware hardware) {
  const bool for_gpu = hardware == Hardware::kGpu;
  const std::vector<Pass> tidy = {kSimplify, kCse, kDce};
  return {
      {{kExpandBitcasts, kPadDynamicDimensions, kInlineCalls, kExpandOperations, kInlineMaps,
        kPinTwins, kSimplify, kCse, kDce}},
      {{kSinkLoopConstants, kFoldKnownValues, kRemoveShortLoops, kUnrollLoops, kDeferLoopProducts,
        kPruneLoopState},
       tidy},
      for_gpu ? Phase{{kMapLoops, kCanonicalizeSorts, kCanonicalizeGpuConvolutions,
                       kCanonicalizeGpuDots, kNarrowPositions, kWidenScatterSums},
                      tidy}
              : Phase{{kMapLoops, kRotateShortAxes, kCanonicalizeSorts, kCanonicalizeConvolutions,
                       kCanonicalizeDots, kNarrowPositions, kSplitReductions, kSplitScatters,
                       kWidenScatterSums},
                      tidy},
      {{kHoistLoopInvariants, kPruneLoopState}, tidy},
      {{kContractMultiplyAdds, kDce}},
      for_gpu ? Phase{{kFuseGpuLoops}} : Phase{{kFuseLoops, kFuseTiles}},
      {{kAlternateBuffers, kSchedule, kInsertCopies}},
  };
}

// Returns whether any changed the module.
absl::StatusOr<bool> RunAll(absl::Span<const Pass> list, Module& module, PassManager& passes) {
  bool any = false;
  for (const Pass& pass : list) {
    HLOD_ASSIGN_OR_RETURN(const bool changed, passes.Run(pass, module));
    any |= changed;
  }
  return any;
}

}  // namespace

absl::Span<const Pass> AllPasses() { return kAllPasses; }

std::vector<Pass> PassesFor(Hardware hardware) {
  std::vector<Pass> passes;
  for (const Phase& phase : PhasesFor(hardware))
    passes.insert(passes.end(), phase.passes.begin(), phase.passes.end());
  return passes;
}

absl::Status RunPipeline(Module& module, PassManager& passes, Hardware hardware) {
  for (const Phase& phase : PhasesFor(hardware)) {
    HLOD_ASSIGN_OR_RETURN(const bool changed, RunAll(phase.passes, module, passes));
    if (changed) HLOD_RETURN_IF_ERROR(RunAll(phase.clean_up, module, passes).status());
  }
  return absl::OkStatus();
}

}  // namespace hlod
