#include "client_libs/cpp/shortcut.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>
#include <cstdint>

namespace hlod::client {
namespace {

constexpr absl::Duration kGreetingTime = absl::Seconds(5);

}  // namespace

std::optional<Socket> Shortcut::Take() {
  if (const absl::MutexLock lock(mutex_); !idle_.empty()) {
    Socket socket = std::move(idle_.back());
    idle_.pop_back();
    return socket;
  }
  sockaddr_un address = {.sun_family = AF_UNIX};  // A name after a zero is an abstract one.
  const size_t length = offer_.socket().copy(address.sun_path + 1, sizeof address.sun_path - 1);
  Socket socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  socket.CheckWhileWaiting(kGreetingTime, [] { return absl::DeadlineExceededError(""); });
  // The daemon may be on another machine or in another container. Only it knows the session's name.
  std::string name;
  if (connect(socket.descriptor(), reinterpret_cast<sockaddr*>(&address),
              offsetof(sockaddr_un, sun_path) + 1 + length) != 0 ||
      !socket.SendFrame(offer_.ticket()).ok() || !socket.ReceiveFrame(session_.size(), name).ok() ||
      name != session_) {
    return std::nullopt;
  }
  socket.CheckWhileWaiting(absl::ZeroDuration(), nullptr);
  return socket;
}

std::optional<absl::StatusOr<v1::Reply>> Shortcut::Exchange(const v1::Batch& batch) {
  std::optional<Socket> socket = Take();
  if (!socket) return std::nullopt;
  std::string frame;
  v1::Reply reply;
  if (!socket->SendMessage(batch).ok() || !socket->ReceiveFrame(INT32_MAX, frame).ok() ||
      !reply.ParseFromString(frame) ||
      reply.error_code() == static_cast<int>(absl::StatusCode::kCancelled)) {  // By its shutdown.
    return absl::UnavailableError("the connection to the daemon broke");
  }
  const absl::MutexLock lock(mutex_);
  idle_.push_back(*std::move(socket));
  return reply;
}

}  // namespace hlod::client
