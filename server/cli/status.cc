#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/time/time.h"
#include "compiler/base/status_macros.h"
#include "server/cli/commands.h"
#include "server/cli/endpoint.h"
#include "server/cli/report.h"

namespace hlod::cli {

absl::Status ShowStatus(const EndpointFlags& flags) {
  HLOD_ASSIGN_OR_RETURN(Endpoint endpoint, Connect(flags));
  HLOD_ASSIGN_OR_RETURN(const v1::StatusResponse status, endpoint.client.Status());
  const absl::Duration uptime =
      absl::Trunc(absl::Seconds(status.uptime_seconds()), absl::Seconds(1));
  std::cout << absl::StrFormat("daemon    %s, build %.12s, up %s\n", flags.server,
                               status.build_id(), absl::FormatDuration(uptime));
  std::cout << absl::StrFormat("sessions  %d\n", status.sessions());
  for (const auto& target : status.targets()) {
    const std::string& architecture = target.architecture();
    std::cout << absl::StrFormat("target    %s%s on %s\n", target.name(),
                                 architecture.empty() ? "" : " (" + architecture + ")",
                                 target.device());
  }
  for (const auto& device : status.devices()) {
    std::cout << absl::StrFormat("device    %s: %s used of %s, %s pooled\n", device.name(),
                                 DescribeBytes(device.used_bytes()),
                                 DescribeBytes(device.limit_bytes()),
                                 DescribeBytes(device.pooled_bytes()));
  }
  std::cout << absl::StrFormat("cache     %d programs in memory, %s\n", status.cached_programs(),
                               DescribeBytes(status.cached_bytes()));
  return absl::OkStatus();
}

}  // namespace hlod::cli
