#include "server/cli/endpoint.h"

#include <utility>

#include "compiler/base/status_macros.h"

namespace hlod::cli {

absl::StatusOr<Endpoint> Connect(const EndpointFlags& flags) {
  if (!flags.server.empty()) {
    HLOD_ASSIGN_OR_RETURN(client::Client client, client::Client::Connect(flags.server));
    return Endpoint{.client = std::move(client)};
  }
  HLOD_ASSIGN_OR_RETURN(
      std::unique_ptr<Daemon> daemon,
      Daemon::Start({.cache_folder = flags.cache_folder, .cpu_isa = flags.cpu_isa}));
  HLOD_ASSIGN_OR_RETURN(client::Client client, client::Client::Connect(daemon->InProcessChannel()));
  return Endpoint{std::move(daemon), std::move(client)};
}

void ApplyFlags(const ModuleFlags& flags, v1::CompileRequest& request) {
  request.set_target(flags.target);
  if (flags.target == "cpu") request.set_architecture(flags.endpoint.cpu_isa);
  request.mutable_donate()->Assign(flags.donate.begin(), flags.donate.end());
  request.set_bypass_cache(flags.no_cache);
  request.set_verify_passes(flags.verify_passes);
  request.set_return_dumps(!flags.dump_folder.empty());
}

absl::Duration TimeoutOf(const ModuleFlags& flags) {
  return flags.timeout_seconds > 0 ? absl::Seconds(flags.timeout_seconds)
                                   : absl::InfiniteDuration();
}

}  // namespace hlod::cli
