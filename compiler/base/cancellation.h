#ifndef HLOD_COMPILER_BASE_CANCELLATION_H_
#define HLOD_COMPILER_BASE_CANCELLATION_H_

#include <atomic>

#include "absl/status/status.h"

namespace hlod {

// A flag that any thread may raise to stop a compile or a run. Generated loops read it as one byte.
using CancelFlag = std::atomic<bool>;

// Returns CANCELLED once `flag` is raised. A null flag is never raised.
inline absl::Status CheckCancelled(const CancelFlag* flag) {
  if (flag != nullptr && flag->load(std::memory_order_relaxed)) {
    return absl::CancelledError("cancelled");
  }
  return absl::OkStatus();
}

}  // namespace hlod

#endif  // HLOD_COMPILER_BASE_CANCELLATION_H_
