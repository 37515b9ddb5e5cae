#ifndef HLOD_BACKENDS_CUDA_RUNTIME_ROUTINES_ON_HOST_H_
#define HLOD_BACKENDS_CUDA_RUNTIME_ROUTINES_ON_HOST_H_

#include "backends/cuda/runtime/routines/table.h"

namespace hlod::cuda {

// For a custom call that only the CPU has a routine for: its arrays are copied to the host and
// back.
LoadedStep LoadOnHost(const wire::LibraryCall& call, const CallContext& context);

}  // namespace hlod::cuda

#endif  // HLOD_BACKENDS_CUDA_RUNTIME_ROUTINES_ON_HOST_H_
