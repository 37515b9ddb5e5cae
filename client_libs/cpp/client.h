#ifndef HLOD_CLIENT_LIBS_CPP_CLIENT_H_
#define HLOD_CLIENT_LIBS_CPP_CLIENT_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "compiler/hlo/literal.h"
#include "compiler/hlo/shape.h"
#include "protos/service.pb.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace hlod::client {

class Connection;
class Handle;

// An array or a token on the daemon. It is freed there, with the client's next command, once its
// last copy is destroyed.
class Buffer {
 public:
  const Shape& shape() const { return shape_; }

 private:
  friend class Client;
  Buffer(std::shared_ptr<const Handle> handle, Shape shape)
      : handle_(std::move(handle)), shape_(std::move(shape)) {}

  std::shared_ptr<const Handle> handle_;
  Shape shape_;
};

// A program that is ready to run on the daemon. It is freed as a Buffer is.
class Executable {
 public:
  const v1::CompileResponse& info() const { return info_; }

 private:
  friend class Client;
  Executable() = default;

  std::shared_ptr<const Handle> handle_;
  v1::CompileResponse info_;
  std::vector<Shape> result_shapes_;
};

struct ExecuteOptions {
  std::vector<uint32_t> keep;                         // Positions of arguments not to donate.
  absl::Duration timeout = absl::InfiniteDuration();  // From the start of the run.
};

// A session with a daemon, which ends when this is destroyed.
//
// Thread-safe. Transfers and runs happen one at a time, in the order of their calls; compiles go on
// beside them. A call that does not wait leaves any error in the buffers that it returned, and
// whatever uses those then fails with it.
class Client {
 public:
  // `address` is HOST:PORT. Returns UNAVAILABLE if no daemon answers there.
  static absl::StatusOr<Client> Connect(const std::string& address);
  static absl::StatusOr<Client> Connect(const std::shared_ptr<grpc::Channel>& channel);

  Client(Client&&) noexcept = default;
  Client& operator=(Client&&) noexcept = default;

  // Compiles without loading, for an artifact or to fill the cache.
  absl::StatusOr<v1::CompileResponse> Compile(const v1::CompileRequest& request,
                                              absl::Duration timeout = absl::InfiniteDuration());

  // Compiles, and makes the program ready to run.
  absl::StatusOr<Executable> Load(v1::CompileRequest request,
                                  absl::Duration timeout = absl::InfiniteDuration());

  // Sends an array or a token, and does not wait for the daemon to take it.
  absl::StatusOr<Buffer> Put(const Literal& value);

  absl::StatusOr<Literal> Get(const Buffer& buffer);

  // Takes and returns the leaves of tuples, and waits for the run. If `profile` is set, it receives
  // the time of each step.
  absl::StatusOr<std::vector<Buffer>> Execute(const Executable& executable,
                                              absl::Span<const Buffer> arguments,
                                              const ExecuteOptions& options = {},
                                              std::vector<v1::ProfileStep>* profile = nullptr);

  // Likewise, but does not wait.
  absl::StatusOr<std::vector<Buffer>> Enqueue(const Executable& executable,
                                              absl::Span<const Buffer> arguments,
                                              const ExecuteOptions& options = {});

  // Sends pending frees, and waits for all that was sent.
  absl::Status Synchronize();

  absl::StatusOr<v1::StatusResponse> Status();

 private:
  explicit Client(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

  absl::Status CheckOwns(const Handle& handle) const;

  // Makes `batch` a run, and returns the buffers that it will fill.
  absl::StatusOr<std::vector<Buffer>> PrepareRun(const Executable& executable,
                                                 absl::Span<const Buffer> arguments,
                                                 const ExecuteOptions& options, v1::Batch& batch);

  std::shared_ptr<Connection> connection_;
};

}  // namespace hlod::client

#endif  // HLOD_CLIENT_LIBS_CPP_CLIENT_H_
