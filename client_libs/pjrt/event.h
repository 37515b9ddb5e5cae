#ifndef HLOD_CLIENT_LIBS_PJRT_EVENT_H_
#define HLOD_CLIENT_LIBS_PJRT_EVENT_H_

#include <memory>

#include "absl/status/status.h"
#include "backends/event.h"

namespace hlod::pjrt {

// One that has already ended with an error.
std::shared_ptr<Event> Failure(const absl::Status& error);

// The caller's handle on an event.
struct EventHandle;

// Null stands for a success that is already past, and takes no allocation.
EventHandle* HandleOf(std::shared_ptr<Event> completion);

}  // namespace hlod::pjrt

#endif  // HLOD_CLIENT_LIBS_PJRT_EVENT_H_
