#ifndef HLOD_SERVER_WORKERS_SANDBOX_H_
#define HLOD_SERVER_WORKERS_SANDBOX_H_

#include "absl/status/status.h"

namespace hlod {

// From now on, every thread of this process may only compute, manage its memory and threads, and
// use the descriptors that it has. Any other system call fails with EPERM.
absl::Status EnterSandbox();

}  // namespace hlod

#endif  // HLOD_SERVER_WORKERS_SANDBOX_H_
