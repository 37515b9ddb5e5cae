#ifndef HLOD_SERVER_WORKERS_JOB_H_
#define HLOD_SERVER_WORKERS_JOB_H_

#include <cstddef>

#include "absl/status/statusor.h"
#include "protos/worker.pb.h"
#include "server/programs/call.h"
#include "server/programs/target.h"

namespace hlod {

inline constexpr size_t kMaxModuleNameBytes = 200;  // In logs and in the daemon's status.

bool UsesCache(const v1::CompileRequest& request);

// The stateless part of a compile or a value inference, done in this process. A large module takes
// long to free, so what is left of it stays in `module`, for the caller to free once it has
// replied.
absl::StatusOr<worker::Result> DoJob(const worker::Job& job, const Targets& targets,
                                     const CancelFlag* cancel, const OnProgress& on_progress,
                                     Module& module);

}  // namespace hlod

#endif  // HLOD_SERVER_WORKERS_JOB_H_
