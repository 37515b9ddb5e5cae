#ifndef HLOD_COMPILER_STABLEHLO_TEXT_PARSE_TEXT_H_
#define HLOD_COMPILER_STABLEHLO_TEXT_PARSE_TEXT_H_

#include <string_view>

#include "absl/status/status.h"
#include "compiler/base/cancellation.h"
#include "compiler/stablehlo/mlir/document.h"

namespace hlod::mlir {

// Fills a new document from its source, which has operations in their usual or generic forms. An
// error gives the line and the column.
absl::Status ParseText(Document& document, const CancelFlag* cancel);

// Whether it starts as MLIR does, and not as HLO or a protobuf message.
bool LooksLikeMlirText(std::string_view text);

}  // namespace hlod::mlir

#endif  // HLOD_COMPILER_STABLEHLO_TEXT_PARSE_TEXT_H_
