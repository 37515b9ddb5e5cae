#include "client_libs/cpp/retry_hint.h"

#include <cstdint>
#include <string>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace hlod {

void SetRetryHint(absl::Status& status, absl::Duration delay) {
  if (delay <= absl::ZeroDuration()) return;
  const std::string text = absl::StrCat(absl::ToInt64Milliseconds(delay));
  status.SetPayload(kRetryHintKey, absl::Cord(text));
}

absl::Duration RetryHintOf(const absl::Status& status) {
  const std::string text(status.GetPayload(kRetryHintKey).value_or(absl::Cord()));
  int64_t milliseconds = 0;
  return absl::Milliseconds(absl::SimpleAtoi(text, &milliseconds) ? milliseconds : 0);
}

absl::Status WithRetryHint(std::string_view message, absl::Duration delay) {
  absl::Status status = absl::ResourceExhaustedError(
      absl::StrCat(message, "; try again in ", absl::ToInt64Milliseconds(delay), " ms"));
  SetRetryHint(status, delay);
  return status;
}

}  // namespace hlod
