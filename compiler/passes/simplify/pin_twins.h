#ifndef HLOD_COMPILER_PASSES_SIMPLIFY_PIN_TWINS_H_
#define HLOD_COMPILER_PASSES_SIMPLIFY_PIN_TWINS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"

namespace hlod {

// Makes one expression have one value. Where the module may compute a float twice (see Congruence),
// this contracts the multiply-adds of all copies alike, and pins what is left, so that no later
// pass or schedule rounds one copy differently because of what stands around it.
//
// It must come before `simplify`, which already treats a copy by its surroundings.
absl::StatusOr<bool> PinTwins(Module& module);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_SIMPLIFY_PIN_TWINS_H_
