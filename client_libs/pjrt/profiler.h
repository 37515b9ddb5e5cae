// Gives the steps of runs to a framework's profiler, as jax.profiler.trace starts one.

#ifndef HLOD_CLIENT_LIBS_PJRT_PROFILER_H_
#define HLOD_CLIENT_LIBS_PJRT_PROFILER_H_

#include <memory>

#include "absl/time/time.h"
#include "absl/types/span.h"
#include "backends/executable.h"
#include "client_libs/pjrt/source.h"

namespace hlod::pjrt {

bool IsTracing();

// Records a run that has just ended. Thread-safe.
void Trace(std::shared_ptr<const Source> source, absl::Duration elapsed,
           absl::Span<const StepProfile> steps);

}  // namespace hlod::pjrt

#endif  // HLOD_CLIENT_LIBS_PJRT_PROFILER_H_
