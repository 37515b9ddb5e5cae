#ifndef HLOD_COMPILER_STABLEHLO_TRANSLATE_TRANSLATE_H_
#define HLOD_COMPILER_STABLEHLO_TRANSLATE_TRANSLATE_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/base/cancellation.h"
#include "compiler/hlo/module.h"
#include "compiler/stablehlo/mlir/document.h"

namespace hlod::stablehlo {

// Gives the verified HLO of a function and of all that it calls. The default is `main`, or the one
// public function. An error names the operation, its place, and its line in the framework's
// program.
absl::StatusOr<Module> Translate(const mlir::Document& document, const CancelFlag* cancel = nullptr,
                                 std::string_view entry = "");

}  // namespace hlod::stablehlo

#endif  // HLOD_COMPILER_STABLEHLO_TRANSLATE_TRANSLATE_H_
