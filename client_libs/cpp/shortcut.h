#ifndef HLOD_CLIENT_LIBS_CPP_SHORTCUT_H_
#define HLOD_CLIENT_LIBS_CPP_SHORTCUT_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "client_libs/cpp/socket.h"
#include "protos/service.pb.h"

namespace hlod::client {

// The socket that a daemon offers to clients on its machine: Reply.Shortcut in service.proto. It
// has a connection for each call in progress. Thread-safe.
class Shortcut {
 public:
  Shortcut(v1::Reply::Shortcut offer, std::string session)
      : offer_(std::move(offer)), session_(std::move(session)) {}

  // Gives nothing, having sent nothing, if the socket is out of reach.
  std::optional<absl::StatusOr<v1::Reply>> Exchange(const v1::Batch& batch);

 private:
  std::optional<Socket> Take();

  const v1::Reply::Shortcut offer_;
  const std::string session_;
  absl::Mutex mutex_;
  std::vector<Socket> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace hlod::client

#endif  // HLOD_CLIENT_LIBS_CPP_SHORTCUT_H_
