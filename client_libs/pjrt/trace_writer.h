#ifndef HLOD_CLIENT_LIBS_PJRT_TRACE_WRITER_H_
#define HLOD_CLIENT_LIBS_PJRT_TRACE_WRITER_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "absl/types/span.h"
#include "client_libs/pjrt/source.h"

namespace hlod::pjrt {

struct TracedRun {
  struct Step {
    std::string kind;
    std::vector<int32_t> origins;
    int64_t calls;
    int64_t nanoseconds;
    int64_t tasks;
  };

  std::shared_ptr<const Source> source;
  absl::Time start;
  absl::Duration elapsed;
  std::vector<Step> steps;
};

// A serialized XSpace, with a line of runs and a line of their steps. A run's steps stand one after
// another from its start, and a step in a loop stands once, with the time of all its iterations.
std::string WriteTrace(absl::Span<const TracedRun> runs);

}  // namespace hlod::pjrt

#endif  // HLOD_CLIENT_LIBS_PJRT_TRACE_WRITER_H_
