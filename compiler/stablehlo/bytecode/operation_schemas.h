#ifndef HLOD_COMPILER_STABLEHLO_BYTECODE_OPERATION_SCHEMAS_H_
#define HLOD_COMPILER_STABLEHLO_BYTECODE_OPERATION_SCHEMAS_H_

#include <string_view>
#include <vector>

#include "absl/types/span.h"

namespace hlod::mlir {

// Bytecode holds an operation's own attributes without their names. This gives the names in order,
// with a `?` after each that may be absent: one list for each form that the operation has had.
using PropertyNames = std::vector<std::string_view>;
absl::Span<const PropertyNames> PropertiesOf(std::string_view full_name);

}  // namespace hlod::mlir

#endif  // HLOD_COMPILER_STABLEHLO_BYTECODE_OPERATION_SCHEMAS_H_
