#ifndef HLOD_TESTS_FUZZ_ROUND_TRIP_H_
#define HLOD_TESTS_FUZZ_ROUND_TRIP_H_

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/hlo/module_limits.h"

namespace hlod {

// Keeps a few bytes of input from asking for gigabytes.
inline constexpr ModuleLimits kFuzzLimits = {.max_constant_bytes = 1 << 16};

// Whether a verified module comes back the same from HLO text and from the wire format.
absl::Status CheckRoundTrips(const Module& module);

// Aborts unless the input was refused as the client's fault, or gave a module that round-trips.
void RequireSoundReading(const absl::StatusOr<Module>& module);

}  // namespace hlod

#endif  // HLOD_TESTS_FUZZ_ROUND_TRIP_H_
