// A module can take gigabytes, and one pass over it seconds. These stop within a block of it.

#ifndef HLOD_SERVER_BASE_CANCELLABLE_BYTES_H_
#define HLOD_SERVER_BASE_CANCELLABLE_BYTES_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/base/cancellation.h"

namespace hlod {

absl::StatusOr<std::string> CopyOf(std::string_view bytes, const CancelFlag* cancel);

// The 32 bytes of the SHA-256.
absl::StatusOr<std::string> DigestOf(std::string_view bytes, const CancelFlag* cancel);

}  // namespace hlod

#endif  // HLOD_SERVER_BASE_CANCELLABLE_BYTES_H_
