// How long to wait before repeating a call that a daemon was too busy for.

#ifndef HLOD_CLIENT_LIBS_CPP_RETRY_HINT_H_
#define HLOD_CLIENT_LIBS_CPP_RETRY_HINT_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace hlod {

// The key of the hint, in milliseconds, in a call's trailing metadata and in a status's payload.
inline constexpr char kRetryHintKey[] = "hlod-retry-after-ms";

void SetRetryHint(absl::Status& status, absl::Duration delay);
absl::Duration RetryHintOf(const absl::Status& status);  // Zero if it has none.

// RESOURCE_EXHAUSTED, with the hint in its message too.
absl::Status WithRetryHint(std::string_view message, absl::Duration delay);

}  // namespace hlod

#endif  // HLOD_CLIENT_LIBS_CPP_RETRY_HINT_H_
