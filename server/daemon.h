#ifndef HLOD_SERVER_DAEMON_H_
#define HLOD_SERVER_DAEMON_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "compiler/hlo/module_limits.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace hlod {

// docs/running.md describes each of these under its flag.
struct DaemonOptions {
  std::string listen;        // Empty to serve this process alone.
  std::string http;          // Empty for no metrics page.
  std::string cache_folder;  // Empty for no disk cache.
  std::string cpu_isa;       // Empty for the best that this machine runs.
  int64_t memory_bytes = 0;  // 0 for the machine's physical memory.
  int64_t pool_bytes = int64_t{1} << 30;
  int64_t memory_cache_bytes = int64_t{1} << 30;
  ModuleLimits limits;
};

// The whole daemon, which `hlod serve` exposes and the other commands embed.
class Daemon {
 public:
  // Returns once the addresses accept connections.
  static absl::StatusOr<std::unique_ptr<Daemon>> Start(const DaemonOptions& options);

  ~Daemon();  // Cancels the calls in progress, and waits for them.

  // The ports that were bound, which tell what port 0 stood for.
  int port() const;
  int http_port() const;

  std::shared_ptr<grpc::Channel> InProcessChannel();

  // Refuses new calls, and returns once those in progress have ended. It cancels them after
  // `grace`.
  void Drain(absl::Duration grace);

 private:
  struct Parts;
  explicit Daemon(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace hlod

#endif  // HLOD_SERVER_DAEMON_H_
