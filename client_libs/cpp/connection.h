#ifndef HLOD_CLIENT_LIBS_CPP_CONNECTION_H_
#define HLOD_CLIENT_LIBS_CPP_CONNECTION_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"
#include "protos/service.grpc.pb.h"

namespace hlod::client {

// A session's RPCs. Every batch on the stream takes the pending frees along. Thread-safe.
class Connection {
 public:
  explicit Connection(const std::shared_ptr<grpc::Channel>& channel);
  ~Connection();

  // Must succeed before any batch is sent.
  absl::Status Open();

  uint64_t NewId() { return next_id_++; }
  void FreeLater(uint64_t id);

  // On the stream, without and with waiting for the reply.
  absl::Status Send(v1::Batch& batch);
  absl::StatusOr<v1::Reply> Exchange(v1::Batch& batch);

  // Beside the stream. It takes no frees along, since they would overtake the stream's commands.
  absl::StatusOr<v1::Reply> Submit(v1::Batch& batch, absl::Duration timeout);

  absl::StatusOr<v1::CompileResponse> Compile(const v1::CompileRequest& request,
                                              absl::Duration timeout);
  absl::StatusOr<v1::StatusResponse> Status();

 private:
  absl::Status Write(v1::Batch& batch) ABSL_EXCLUSIVE_LOCKS_REQUIRED(stream_mutex_);

  // Returns why the stream broke.
  absl::Status Finish() ABSL_EXCLUSIVE_LOCKS_REQUIRED(stream_mutex_);

  const std::unique_ptr<v1::Hlod::Stub> stub_;
  std::string session_;
  std::atomic<uint64_t> next_id_ = 1;

  absl::Mutex stream_mutex_;
  grpc::ClientContext stream_context_;
  std::unique_ptr<grpc::ClientReaderWriter<v1::Batch, v1::Reply>> stream_
      ABSL_GUARDED_BY(stream_mutex_);
  absl::Status failure_ ABSL_GUARDED_BY(stream_mutex_);

  absl::Mutex frees_mutex_ ABSL_ACQUIRED_AFTER(stream_mutex_);
  std::vector<uint64_t> frees_ ABSL_GUARDED_BY(frees_mutex_);
};

// Owns an id. It may outlive its connection.
class Handle {
 public:
  explicit Handle(const std::shared_ptr<Connection>& connection)
      : connection_(connection), id_(connection->NewId()) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  uint64_t id() const { return id_; }
  std::shared_ptr<Connection> connection() const { return connection_.lock(); }

 private:
  std::weak_ptr<Connection> connection_;
  uint64_t id_;
};

}  // namespace hlod::client

#endif  // HLOD_CLIENT_LIBS_CPP_CONNECTION_H_
