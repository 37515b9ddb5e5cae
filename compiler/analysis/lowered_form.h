// What backends rely on in a module that has been through the pipeline, beyond its being valid HLO.
// The interpreter cannot see these faults: it gives a wrongly tiled fusion the right value.

#ifndef HLOD_COMPILER_ANALYSIS_LOWERED_FORM_H_
#define HLOD_COMPILER_ANALYSIS_LOWERED_FORM_H_

#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "compiler/hlo/module.h"
#include "compiler/target/target_description.h"

namespace hlod {

// `fault_of` says what is wrong with an instruction, or returns no text.
absl::Status VerifyEach(const Module& module,
                        absl::FunctionRef<std::string_view(const Instruction&)> fault_of);

// Each instruction with the opcode has the form that a library takes, and stands in no kernel.
absl::Status VerifyLibraryCalls(const Module& module, Opcode opcode,
                                absl::FunctionRef<bool(const Instruction&)> is_canonical);

// Each loop fusion is one loop nest (stage.h), and nothing that a kernel must compute is outside
// one.
absl::Status VerifyStages(const Module& module, const TargetDescription& target);

// Each tiled fusion is its computation's only caller, and each operation in it can compute one tile
// of its results from the same tile of what the others give.
absl::Status VerifyTiles(const Module& module, const TargetDescription& target);

}  // namespace hlod

#endif  // HLOD_COMPILER_ANALYSIS_LOWERED_FORM_H_
