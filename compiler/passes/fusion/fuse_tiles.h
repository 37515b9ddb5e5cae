#ifndef HLOD_COMPILER_PASSES_FUSION_FUSE_TILES_H_
#define HLOD_COMPILER_PASSES_FUSION_FUSE_TILES_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/pass_tuning.h"

namespace hlod {

// Groups loop fusions and dots that feed each other row by row into tiled fusions, which run them
// all on one tile of rows before the next. A value that stays inside needs only a tile's memory,
// and is still in cache when it is read. Softmax, layer norm, a dot with its epilogue and attention
// are all this one pattern.
absl::StatusOr<bool> FuseTiles(Module& module, const PassTuning& tuning);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_FUSION_FUSE_TILES_H_
