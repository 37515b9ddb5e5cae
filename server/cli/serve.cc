#include <csignal>
#include <memory>

#include "absl/time/time.h"
#include "compiler/base/status_macros.h"
#include "server/cli/commands.h"
#include "server/daemon.h"
#include "spdlog/spdlog.h"

namespace hlod::cli {

absl::Status Serve(const ServeFlags& flags) {
  spdlog::set_level(spdlog::level::from_str(flags.log_level));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v", spdlog::pattern_time_type::utc);

  // Threads inherit the mask, so these signals reach only the sigwait below.
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGINT);
  sigaddset(&stop, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
  std::signal(SIGPIPE, SIG_IGN);

  HLOD_ASSIGN_OR_RETURN(const std::unique_ptr<Daemon> daemon, Daemon::Start(flags.daemon));
  spdlog::info("serving port={} http_port={}", daemon->port(), daemon->http_port());
  int received = 0;
  sigwait(&stop, &received);
  spdlog::info("draining signal={}", received);
  daemon->Drain(absl::Seconds(flags.drain_seconds));
  spdlog::info("stopped");
  return absl::OkStatus();
}

}  // namespace hlod::cli
