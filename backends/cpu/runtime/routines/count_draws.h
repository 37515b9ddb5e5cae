// Gives a u64[]: how many such calls the run has made before. Each `rng` is keyed with one.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_COUNT_DRAWS_H_
#define HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_COUNT_DRAWS_H_

#include "backends/cpu/runtime/routines/table.h"

namespace hlod::cpu {

absl::Status CheckCountDraws(const wire::LibraryCall& call);
LoadedStep LoadCountDraws(const wire::LibraryCall& call, const CallContext& context);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_COUNT_DRAWS_H_
