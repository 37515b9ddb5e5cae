#ifndef HLOD_SERVER_CACHE_TUNINGS_H_
#define HLOD_SERVER_CACHE_TUNINGS_H_

#include "absl/status/statusor.h"
#include "backends/cpu/target/tuning.h"
#include "backends/cuda/target/tuning.h"

namespace hlod {

// What this process compiles with. Workers inherit the environment, so they have the daemon's.
struct Tunings {
  cpu::Tuning cpu;
  cuda::Tuning cuda;
};

// The defaults, but for HLOD_CPU_SELECTOR=llvm. Any other value of it is an error.
const absl::StatusOr<Tunings>& TuningsOfProcess();

}  // namespace hlod

#endif  // HLOD_SERVER_CACHE_TUNINGS_H_
