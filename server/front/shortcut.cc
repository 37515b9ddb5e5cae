#include "server/front/shortcut.h"

#include <string>

#include "compiler/base/status_macros.h"

namespace hlod {
namespace {

constexpr size_t kMaxTicketBytes = 64;
constexpr absl::Duration kTicketPatience = absl::Seconds(10);

// A connection keeps the memory of messages up to this size for the next one.
constexpr size_t kKeptBytes = 4 << 20;

// Returns the name of the ticket's session, and fills in its user.
absl::StatusOr<std::string> Greet(Socket& socket, const Dispatcher& dispatcher, Caller& caller) {
  socket.CheckWhileWaiting(kTicketPatience, [] { return absl::DeadlineExceededError(""); });
  std::string ticket;
  HLOD_RETURN_IF_ERROR(socket.ReceiveFrame(kMaxTicketBytes, ticket));
  const auto session = dispatcher.FindByTicket(ticket);
  if (session == nullptr) return absl::UnauthenticatedError("");
  HLOD_RETURN_IF_ERROR(socket.SendFrame(session->name));
  socket.CheckWhileWaiting(absl::ZeroDuration(), nullptr);
  caller.user = session->user;
  return session->name;
}

}  // namespace

void ServeShortcut(Socket& socket, Dispatcher& dispatcher, size_t max_message_bytes) {
  Caller caller{
      .method = "Submit", .peer = "shortcut", .is_gone = [&] { return socket.IsClosedByPeer(); }};
  const absl::StatusOr<std::string> session = Greet(socket, dispatcher, caller);
  if (!session.ok()) return;

  std::string frame;
  do {
    if (frame.capacity() > kKeptBytes) std::string().swap(frame);
    absl::Status status = socket.ReceiveFrame(max_message_bytes, frame);
    v1::Batch batch;
    if (absl::IsUnavailable(status) || (status.ok() && !batch.ParseFromString(frame))) return;
    batch.set_session(*session);
    v1::Reply reply;
    if (status.ok()) status = dispatcher.Submit(caller, batch, reply);
    SetError(status, reply);
    if (!reply.SerializeToString(&frame)) return;
  } while (socket.SendFrame(frame).ok());
}

}  // namespace hlod
