#ifndef HLOD_COMPILER_HLO_TEXT_PARSER_H_
#define HLOD_COMPILER_HLO_TEXT_PARSER_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/base/cancellation.h"
#include "compiler/hlo/module.h"
#include "compiler/hlo/module_limits.h"

namespace hlod {

// Reads HLO text as XLA prints it, and verifies it. The `HloModule` line is optional, and without
// an ENTRY the last computation is the entry. A syntax error gives line, column and offending text.
absl::StatusOr<Module> ParseModule(std::string_view text, const ModuleLimits& limits = {},
                                   const CancelFlag* cancel = nullptr);

}  // namespace hlod

#endif  // HLOD_COMPILER_HLO_TEXT_PARSER_H_
