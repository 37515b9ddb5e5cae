#ifndef HLOD_SERVER_CLI_ENDPOINT_H_
#define HLOD_SERVER_CLI_ENDPOINT_H_

#include <memory>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "client_libs/cpp/client.h"
#include "protos/service.pb.h"
#include "server/cli/commands.h"
#include "server/daemon.h"

// From a command's flags to a client and its request.
namespace hlod::cli {

struct Endpoint {
  std::unique_ptr<Daemon> own_daemon;  // Null if the flags name a server.
  client::Client client;
};

absl::StatusOr<Endpoint> Connect(const EndpointFlags& flags);

void ApplyFlags(const ModuleFlags& flags, v1::CompileRequest& request);
absl::Duration TimeoutOf(const ModuleFlags& flags);

// With these, a compile that takes over a second shows its progress on the standard error.
client::CompileOptions CompileOptionsOf(const ModuleFlags& flags);

}  // namespace hlod::cli

#endif  // HLOD_SERVER_CLI_ENDPOINT_H_
