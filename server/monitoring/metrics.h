#ifndef HLOD_SERVER_MONITORING_METRICS_H_
#define HLOD_SERVER_MONITORING_METRICS_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "protos/service.pb.h"

namespace hlod {

// The daemon's Prometheus metrics, which docs/running.md lists. No label holds a client's text.
// Thread-safe.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void AddTarget(const std::string& target);  // So that its count of compiles starts at zero.

  void CountRequest(std::string_view method, absl::StatusCode code, double seconds);
  void CountCompile(const std::string& target, const v1::CompileStatistics& statistics);
  void CountCacheLookup(std::string_view tier, std::string_view result);
  void CountCacheWriteFailure();
  void CountUpload(std::string_view result);
  void CountWorkerRestart(std::string_view reason);

  // The counts, and the figures of `status` as gauges, in Prometheus's text format.
  std::string Text(const v1::StatusResponse& status) const;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace hlod

#endif  // HLOD_SERVER_MONITORING_METRICS_H_
