#include "server/metrics.h"

#include <exception>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "prometheus/counter.h"
#include "prometheus/exposer.h"
#include "prometheus/gauge.h"
#include "prometheus/histogram.h"
#include "prometheus/registry.h"

namespace hlod {

class Metrics::State final : public prometheus::Collectable {
 public:
  using Counters = prometheus::Family<prometheus::Counter>;

  std::vector<prometheus::MetricFamily> Collect() const override {
    for (const auto& [gauge, read] : gauges) gauge->Set(read());
    return registry.Collect();
  }

  Counters& AddCounters(const std::string& name, const std::string& help) {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  }

  prometheus::Registry registry;
  Counters& requests = AddCounters("hlod_requests_total", "Calls, and batches on streams");
  Counters& compiles = AddCounters("hlod_compiles_total", "Compilations that ran to their end");
  Counters& phases = AddCounters("hlod_compile_phase_seconds_total", "Time spent compiling");
  Counters& lookups = AddCounters("hlod_cache_lookups_total", "Look-ups in the compile cache");
  prometheus::Family<prometheus::Histogram>& latency =
      prometheus::BuildHistogram()
          .Name("hlod_request_seconds")
          .Help("Time from reading a request to having its answer")
          .Register(registry);
  const prometheus::Histogram::BucketBoundaries buckets = {1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1,
                                                           0.3,  1,    3,    10,   30,   100};
  std::vector<std::pair<prometheus::Gauge*, std::function<double()>>> gauges;
};

struct Metrics::Endpoint {
  explicit Endpoint(const std::string& address) : exposer(address) {}
  prometheus::Exposer exposer;
};

Metrics::Metrics() : state_(std::make_shared<State>()) {}
Metrics::~Metrics() = default;

absl::StatusOr<int> Metrics::Serve(const std::string& address) {
  try {
    endpoint_ = std::make_unique<Endpoint>(address);
  } catch (const std::exception&) {
    return absl::UnavailableError(
        absl::StrCat("cannot serve HTTP on ", address, ": it is in use, or not this machine's"));
  }
  endpoint_->exposer.RegisterCollectable(state_);
  return endpoint_->exposer.GetListeningPorts().front();
}

void Metrics::StopServing() { endpoint_.reset(); }

void Metrics::CountRequest(std::string_view method, absl::StatusCode code, double seconds) {
  Labels labels = {{"method", std::string(method)}};
  state_->latency.Add(labels, state_->buckets).Observe(seconds);
  labels["code"] = absl::StatusCodeToString(code);
  state_->requests.Add(labels).Increment();
}

void Metrics::CountCompile(const std::string& target, const v1::CompileStatistics& statistics) {
  state_->compiles.Add({{"target", target}}).Increment();
  for (const v1::CompileStatistics::Phase& phase : statistics.phases()) {
    state_->phases.Add({{"phase", phase.name()}}).Increment(phase.seconds());
  }
}

void Metrics::CountCacheLookup(const std::string& result) {
  state_->lookups.Add({{"result", result}}).Increment();
}

void Metrics::AddGauge(const std::string& name, const std::string& help, const Labels& labels,
                       std::function<double()> read) {
  auto& family = prometheus::BuildGauge().Name(name).Help(help).Register(state_->registry);
  state_->gauges.emplace_back(&family.Add(labels), std::move(read));
}

}  // namespace hlod
