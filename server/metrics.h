#ifndef HLOD_SERVER_METRICS_H_
#define HLOD_SERVER_METRICS_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "protos/artifact.pb.h"

namespace hlod {

// The daemon's Prometheus metrics, which docs/running.md lists. No label holds a client's text.
// Thread-safe.
class Metrics {
 public:
  using Labels = std::map<std::string, std::string>;

  Metrics();
  ~Metrics();

  // Serves /metrics. Returns the port, which `address` may leave to the
  // system by giving 0.
  absl::StatusOr<int> Serve(const std::string& address);
  void StopServing();

  void CountRequest(std::string_view method, absl::StatusCode code, double seconds);
  void CountCompile(const std::string& target, const v1::CompileStatistics& statistics);
  void CountCacheLookup(const std::string& result);

  // Adds a gauge whose value is read at each scrape. Requires that Serve has not been called.
  void AddGauge(const std::string& name, const std::string& help, const Labels& labels,
                std::function<double()> read);

 private:
  class State;
  struct Endpoint;

  std::shared_ptr<State> state_;
  std::unique_ptr<Endpoint> endpoint_;
};

}  // namespace hlod

#endif  // HLOD_SERVER_METRICS_H_
