#ifndef HLOD_COMPILER_STABLEHLO_BYTECODE_READ_BYTECODE_H_
#define HLOD_COMPILER_STABLEHLO_BYTECODE_READ_BYTECODE_H_

#include "absl/status/status.h"
#include "compiler/base/cancellation.h"
#include "compiler/stablehlo/mlir/document.h"

namespace hlod::mlir {

// An outline may lack the functions' bodies.
enum class Extent : bool { kAll, kOutline };

// Fills a new document from its source, which is MLIR's bytecode: a portable artifact of any
// version, or a plain module. An error gives the offset.
absl::Status ReadBytecode(Document& document, const CancelFlag* cancel,
                          Extent extent = Extent::kAll);

}  // namespace hlod::mlir

#endif  // HLOD_COMPILER_STABLEHLO_BYTECODE_READ_BYTECODE_H_
