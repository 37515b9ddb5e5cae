#ifndef HLOD_COMPILER_INSPECT_SOURCE_LINES_H_
#define HLOD_COMPILER_INSPECT_SOURCE_LINES_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "compiler/hlo/module.h"

namespace hlod {

// Such as `train.py:12`. Empty if the framework did not say.
std::string SourceLineOf(const Instruction& instruction);

// Adds to an error the line of the first instruction or custom call that it names.
absl::Status WithSourceLine(const absl::Status& error, const Module& module);

// By Instruction::origin.
std::vector<const Instruction*> InstructionsOf(const Module& module);

}  // namespace hlod

#endif  // HLOD_COMPILER_INSPECT_SOURCE_LINES_H_
