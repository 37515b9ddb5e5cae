#include "server/daemon.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "compiler/base/status_macros.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/grpcpp.h"
#include "grpcpp/health_check_service_interface.h"
#include "server/builtin_targets.h"
#include "server/compiler.h"
#include "server/device/host_device.h"
#include "server/metrics.h"
#include "server/service.h"

namespace hlod {
namespace {

void Configure(grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(-1);
  // With gRPC's default, a second daemon would share the port and get some of the connections.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // Pings end the session of a client whose machine vanished.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 60'000);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 600'000);
  // A thread that ends a call exits if this many wait for one. The default of 2 makes concurrent
  // clients pay for a new thread on many calls.
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 16);
}

}  // namespace

// Each part outlives those below it, which use it.
struct Daemon::Parts {
  explicit Parts(const DaemonOptions& options)
      : host(options.memory_bytes > 0 ? options.memory_bytes : PhysicalMemoryBytes(),
             options.pool_bytes) {}

  ~Parts() {
    server.reset();
    metrics.StopServing();  // The gauges read the parts below it.
  }

  void AddGauges() {
    const Metrics::Labels labels = {{"device", host.name()}};
    metrics.AddGauge("hlod_device_used_bytes", "Buffers, and the scratch memory of runs", labels,
                     [this] { return host.used_bytes(); });
    metrics.AddGauge("hlod_device_pooled_bytes", "Freed buffers that are kept for reuse", labels,
                     [this] { return host.pooled_bytes(); });
    metrics.AddGauge("hlod_cache_memory_bytes", "Programs in the memory cache", {},
                     [this] { return compiler->cache_usage().bytes; });
    metrics.AddGauge("hlod_sessions", "Open sessions", {},
                     [this] { return service->session_count(); });
  }

  HostDevice host;
  Metrics metrics;
  std::optional<Compiler> compiler;
  std::optional<Service> service;
  std::unique_ptr<grpc::Server> server;
  int port = 0;
  int http_port = 0;
};

absl::StatusOr<std::unique_ptr<Daemon>> Daemon::Start(const DaemonOptions& options) {
  auto parts = std::make_unique<Parts>(options);
  HLOD_ASSIGN_OR_RETURN(std::vector<Target> targets, BuiltinTargets(parts->host, options.cpu_isa));
  parts->compiler.emplace(std::move(targets),
                          Compiler::Options{.cache_folder = options.cache_folder,
                                            .memory_cache_bytes = options.memory_cache_bytes,
                                            .limits = options.limits},
                          parts->metrics);
  parts->service.emplace(*parts->compiler, parts->host, parts->metrics);
  parts->AddGauges();
  if (!options.http.empty()) {
    HLOD_ASSIGN_OR_RETURN(parts->http_port, parts->metrics.Serve(options.http));
  }

  grpc::EnableDefaultHealthCheckService(true);
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();
  grpc::ServerBuilder builder;
  Configure(builder);
  builder.RegisterService(&*parts->service);
  if (!options.listen.empty()) {
    builder.AddListeningPort(options.listen, grpc::InsecureServerCredentials(), &parts->port);
  }
  parts->server = builder.BuildAndStart();
  if (parts->server == nullptr) {
    return absl::UnavailableError(
        absl::StrCat("cannot listen on ", options.listen, ": it is in use, or not this machine's"));
  }
  parts->server->GetHealthCheckService()->SetServingStatus(v1::Hlod::service_full_name(), true);
  return std::unique_ptr<Daemon>(new Daemon(std::move(parts)));
}

Daemon::Daemon(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Daemon::~Daemon() { Drain(absl::ZeroDuration()); }

int Daemon::port() const { return parts_->port; }

int Daemon::http_port() const { return parts_->http_port; }

std::shared_ptr<grpc::Channel> Daemon::InProcessChannel() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  return parts_->server->InProcessChannel(arguments);
}

void Daemon::Drain(absl::Duration grace) {
  parts_->server->GetHealthCheckService()->Shutdown();
  parts_->service->EndStreams();
  parts_->server->Shutdown(absl::ToChronoTime(absl::Now() + grace));
}

}  // namespace hlod
