// Runs a test program of the StableHLO project, which holds its own checks.

#ifndef HLOD_TESTS_STABLEHLO_CHECKED_PROGRAM_H_
#define HLOD_TESTS_STABLEHLO_CHECKED_PROGRAM_H_

#include <string_view>

#include "absl/status/status.h"
#include "compiler/stablehlo/mlir/document.h"

namespace hlod {

absl::Status ReadDocument(mlir::Document& document);

// Compiles and runs text or bytecode for a target of tests/harness. Gives DATA_LOSS if a check
// fails, and NOT_FOUND if there is none to make.
//
// `expect_eq` is exact. The other checks ask for one implementation's last bits, so they are held
// to a relative error that depends on the type, or to their own absolute tolerance.
absl::Status RunCheckedProgram(std::string_view source, std::string_view target);

}  // namespace hlod

#endif  // HLOD_TESTS_STABLEHLO_CHECKED_PROGRAM_H_
