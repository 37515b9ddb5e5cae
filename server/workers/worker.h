#ifndef HLOD_SERVER_WORKERS_WORKER_H_
#define HLOD_SERVER_WORKERS_WORKER_H_

#include "absl/status/statusor.h"
#include "protos/worker.pb.h"
#include "server/programs/call.h"

namespace hlod {

// Does one job at a time, for one thread of the scheduler.
class Worker {
 public:
  virtual ~Worker() = default;

  virtual absl::StatusOr<worker::Result> Do(const worker::Job& job, const CancelFlag& cancel,
                                            const OnProgress& on_progress) = 0;

  // Called between jobs, so that the next one finds the worker ready.
  virtual void Prepare() {}
};

}  // namespace hlod

#endif  // HLOD_SERVER_WORKERS_WORKER_H_
