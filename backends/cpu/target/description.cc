#include "backends/cpu/target/description.h"

#include "compiler/analysis/library_calls.h"
#include "compiler/analysis/lowered_form.h"
#include "compiler/passes/canonicalize/canonicalize_convolutions.h"
#include "compiler/passes/canonicalize/canonicalize_dots.h"
#include "compiler/passes/canonicalize/reduce_tiny_scatters.h"
#include "compiler/passes/canonicalize/rotate_short_axes.h"
#include "compiler/passes/canonicalize/split_reductions.h"
#include "compiler/passes/canonicalize/split_scatters.h"
#include "compiler/passes/canonicalize/transpose_tall_matrices.h"
#include "compiler/passes/fusion/fuse_loops.h"
#include "compiler/passes/fusion/fuse_tiles.h"
#include "compiler/target/tuning_key.h"

namespace hlod::cpu {

TargetDescription Describe(Isa isa, const Tuning& tuning) {
  const bool has_avx2 = isa.Has(Isa::kAvx2);
  PassTuning passes = tuning.passes;
  if (!isa.Has(Isa::kAvx512)) passes.products.min_bf16_side = INT64_MAX;
  return {
      .name = "cpu",
      .features = {.vector_bytes = isa.vector_bytes(),
                   .has_fma = has_avx2,
                   .has_rounding = has_avx2,
                   .has_masked_loads = has_avx2,
                   .has_f16_casts = has_avx2,
                   .divides_floats_faster = true,
                   .sum_block = tuning.passes.sum_block},
      .tuning = passes,
      .tuning_key = TuningKey(tuning),
      .library_takes = IsMatrixProduct,
      .canonicalize = {{"rotate-short-axes", RotateShortAxes},
                       {"canonicalize-convolutions", CanonicalizeConvolutions},
                       {"reduce-tiny-scatters", ReduceTinyScatters},
                       {"transpose-tall-matrices", TransposeTallMatrices},
                       {"canonicalize-dots", CanonicalizeDots, VerifyDots}},
      .parallelize = {{"split-reductions", SplitReductions}, {"split-scatters", SplitScatters}},
      .fuse = {{"fuse-loops", FuseLoops, VerifyStages}, {"fuse-tiles", FuseTiles, VerifyTiles}},
  };
}

}  // namespace hlod::cpu
