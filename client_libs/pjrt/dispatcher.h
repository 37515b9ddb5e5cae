// The queue of this process's runs. A fork waits for it, so that the child can read every array.

#ifndef HLOD_CLIENT_LIBS_PJRT_DISPATCHER_H_
#define HLOD_CLIENT_LIBS_PJRT_DISPATCHER_H_

#include <memory>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/time/time.h"
#include "backends/run_queue.h"

namespace hlod::pjrt {

// False in a forked child, which lacks the queue's thread, and on that thread itself.
bool CanDispatch();

// Waits while a few dozen runs are in flight, or so many that they would take half a second.
std::shared_ptr<Event> Dispatch(RunQueue::Work run, RunQueue::Events after,
                                absl::Duration expected);

// Frees what another library lent. That may need Python's lock, which a thread that waits for the
// queue may hold. So if the queue's thread calls this, it is put off until ReleaseLoans.
void ReturnLoan(absl::AnyInvocable<void()> release);
void ReleaseLoans();

}  // namespace hlod::pjrt

#endif  // HLOD_CLIENT_LIBS_PJRT_DISPATCHER_H_
