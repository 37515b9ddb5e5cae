// Early returns for absl::Status and absl::StatusOr.

#ifndef HLOD_COMPILER_BASE_STATUS_MACROS_H_
#define HLOD_COMPILER_BASE_STATUS_MACROS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define HLOD_RETURN_IF_ERROR(expression)                                                \
  do {                                                                                  \
    if (absl::Status hlod_status = (expression); !hlod_status.ok()) return hlod_status; \
  } while (false)

#define HLOD_CONCAT_INNER(a, b) a##b
#define HLOD_CONCAT(a, b) HLOD_CONCAT_INNER(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define HLOD_ASSIGN_OR_RETURN_INNER(result, target, expression) \
  auto result = (expression);                                   \
  if (!result.ok()) return std::move(result).status();          \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define HLOD_ASSIGN_OR_RETURN(target, expression) \
  HLOD_ASSIGN_OR_RETURN_INNER(HLOD_CONCAT(hlod_result_, __LINE__), target, expression)

#endif  // HLOD_COMPILER_BASE_STATUS_MACROS_H_
