// The first half of loop fusion: which values get a buffer, and which are computed where they are
// used.

#ifndef HLOD_COMPILER_PASSES_FUSION_CHOOSE_STORAGE_H_
#define HLOD_COMPILER_PASSES_FUSION_CHOOSE_STORAGE_H_

#include <cstdint>
#include <vector>

#include "compiler/hlo/module.h"
#include "compiler/target/target_description.h"

namespace hlod {

struct Storage {
  bool live = false;
  bool opaque = false;    // Stays as it is: no kernel computes it.
  bool stored = false;    // A stage computes it into a buffer.
  bool inlined = false;   // Each stage that uses it computes it again. It may have a buffer too.
  int32_t last_user = 0;  // Its id.
};

// By instruction id. Requires that only get-tuple-element uses a reduction or scatter of several
// arrays.
std::vector<Storage> ChooseStorage(const Computation& computation, const TargetDescription& target);

// Whether a kernel can compute the instruction.
bool IsFusible(const Instruction& instruction, const TargetDescription& target);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_FUSION_CHOOSE_STORAGE_H_
