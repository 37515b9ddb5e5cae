#ifndef HLOD_COMPILER_PASSES_CANONICALIZE_CANONICALIZE_DOTS_H_
#define HLOD_COMPILER_PASSES_CANONICALIZE_CANONICALIZE_DOTS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/target/target_description.h"

namespace hlod {

// Leaves only dots that a blocked matrix product is right for: strided matrices (AsMatrixProduct)
// of f32, f64, s32 or s64, with transposes folded in. A small or matrix-vector product becomes a
// multiply and a reduce, which fuse with their neighbours.
absl::StatusOr<bool> CanonicalizeDots(Module& module, const PassTuning& tuning);
absl::Status VerifyDots(const Module& module, const TargetDescription& target);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_CANONICALIZE_CANONICALIZE_DOTS_H_
