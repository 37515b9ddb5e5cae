#ifndef HLOD_SERVER_SERVICE_H_
#define HLOD_SERVER_SERVICE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "protos/service.grpc.pb.h"
#include "server/call.h"
#include "server/compiler.h"
#include "server/device/device.h"
#include "server/metrics.h"
#include "server/session.h"
#include "server/watchdog.h"

namespace hlod {

// The RPCs of protos/service.proto. Each does its work on the thread that gRPC gave it, since a
// hand-off would cost as much as many a run.
class Service final : public v1::Hlod::Service {
 public:
  Service(Compiler& compiler, Device& device, Metrics& metrics)
      : compiler_(compiler), device_(device), metrics_(metrics) {}

  grpc::Status Compile(grpc::ServerContext* context, const v1::CompileRequest* request,
                       v1::CompileResponse* response) override;
  grpc::Status Execute(grpc::ServerContext* context, const v1::ExecuteRequest* request,
                       v1::ExecuteResponse* response) override;
  grpc::Status Session(grpc::ServerContext* context,
                       grpc::ServerReaderWriter<v1::Reply, v1::Batch>* stream) override;
  grpc::Status Submit(grpc::ServerContext* context, const v1::Batch* batch,
                      v1::Reply* reply) override;
  grpc::Status Status(grpc::ServerContext* context, const v1::StatusRequest* request,
                      v1::StatusResponse* response) override;

  // Ends each stream as soon as it is between batches. A server's shutdown waits for all calls, and
  // these never end by themselves.
  void EndStreams();

  int64_t session_count() const;

 private:
  struct Stream {
    grpc::ServerContext* context = nullptr;
    std::shared_ptr<hlod::Session> session;
    bool is_busy = false;
  };

  // Does `work` with a request id and a cancellation flag, then logs and counts it.
  grpc::Status Handle(std::string_view method, grpc::ServerContext& context,
                      absl::FunctionRef<absl::Status(const Call&)> work,
                      absl::Duration timeout = absl::InfiniteDuration());

  void ServeStream(const std::string& name, hlod::Session& session, grpc::ServerContext& context,
                   grpc::ServerReaderWriter<v1::Reply, v1::Batch>& stream);

  // Returns whether the stream may go on.
  bool SetBusy(const std::string& name, bool is_busy);

  absl::StatusOr<std::shared_ptr<hlod::Session>> FindSession(const std::string& name) const;

  Compiler& compiler_;
  Device& device_;
  Metrics& metrics_;
  const absl::Time start_ = absl::Now();
  std::atomic<uint64_t> next_call_id_ = 1;
  Watchdog watchdog_;

  mutable absl::Mutex mutex_;
  absl::flat_hash_map<std::string, Stream> streams_ ABSL_GUARDED_BY(mutex_);
  bool is_ending_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace hlod

#endif  // HLOD_SERVER_SERVICE_H_
