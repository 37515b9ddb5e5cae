#ifndef HLOD_COMPILER_STABLEHLO_MLIR_PRINT_DICTIONARY_H_
#define HLOD_COMPILER_STABLEHLO_MLIR_PRINT_DICTIONARY_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "compiler/stablehlo/mlir/document.h"

namespace hlod::mlir {

// A dictionary of numbers, strings, arrays and dictionaries as MLIR's text, which is how HLO holds
// the attributes of a call with the typed FFI. Fails beyond `max_bytes`.
absl::StatusOr<std::string> PrintDictionary(const Attribute& dictionary, int64_t max_bytes);

}  // namespace hlod::mlir

#endif  // HLOD_COMPILER_STABLEHLO_MLIR_PRINT_DICTIONARY_H_
