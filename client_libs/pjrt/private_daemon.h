#ifndef HLOD_CLIENT_LIBS_PJRT_PRIVATE_DAEMON_H_
#define HLOD_CLIENT_LIBS_PJRT_PRIVATE_DAEMON_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "client_libs/cpp/client.h"

namespace hlod::pjrt {

// Starts one unless it is running. It ends when this process and its forks have. `cause` is why the
// last daemon will not do, if there was one.
absl::StatusOr<client::Client> ConnectToPrivateDaemon(std::string_view cause);

}  // namespace hlod::pjrt

#endif  // HLOD_CLIENT_LIBS_PJRT_PRIVATE_DAEMON_H_
