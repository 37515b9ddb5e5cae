#include "backends/cuda/target/description.h"

#include "backends/cuda/target/allow_tf32.h"
#include "backends/cuda/target/batch_grouped_dots.h"
#include "backends/cuda/target/canonicalize_collectives.h"
#include "backends/cuda/target/canonicalize_convolutions.h"
#include "backends/cuda/target/canonicalize_dots.h"
#include "backends/cuda/target/fuse_gpu_tiles.h"
#include "backends/cuda/target/library_forms.h"
#include "compiler/analysis/lowered_form.h"
#include "compiler/passes/fusion/fuse_loops.h"
#include "compiler/target/tuning_key.h"

namespace hlod::cuda {

TargetDescription Describe(const Tuning& tuning) {
  return {
      .name = "cuda",
      .features = {.has_fma = true,
                   .has_rounding = true,
                   .has_f16_casts = true,
                   .has_f32_shortcuts = true,
                   .has_wide_integers = false,
                   .sum_block = tuning.passes.sum_block},
      .tuning = tuning.passes,
      .tuning_key = TuningKey(tuning),
      .library_takes = [](const Instruction& x) { return AsDnnConvolution(x).has_value(); },
      .prepare = tuning.allows_tf32 != 0 ? std::vector<Pass>{{"allow-tf32", AllowTf32}}
                                         : std::vector<Pass>(),
      .canonicalize = {{"canonicalize-gpu-collectives", CanonicalizeCollectives},
                       {"canonicalize-gpu-convolutions", CanonicalizeConvolutions},
                       {"batch-grouped-dots", BatchGroupedDots},
                       {"canonicalize-gpu-dots", CanonicalizeDots, VerifyDots}},
      .fuse = {{"fuse-gpu-loops", FuseLoops, VerifyStages},
               {"fuse-swept-tiles", FuseSweptTiles, VerifyTiles},
               {"fuse-block-tiles", FuseBlockTiles}},
  };
}

}  // namespace hlod::cuda
