#include <pthread.h>
#include <sys/socket.h>

#include <array>
#include <string>
#include <thread>
#include <utility>

#include "absl/time/time.h"
#include "client_libs/cpp/socket.h"
#include "gtest/gtest.h"
#include "protos/service.pb.h"
#include "server/net/acceptor.h"
#include "server/net/address.h"

namespace hlod {
namespace {

std::array<Socket, 2> Pair() {
  int ends[2];
  EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
  return {Socket(ends[0]), Socket(ends[1])};
}

absl::Status Cancelled() { return absl::CancelledError(""); }

// Sends a long message, and returns the status of each end.
std::array<absl::Status, 2> Transfer(std::array<Socket, 2> ends) {
  v1::Tensor tensor;
  tensor.mutable_data()->resize(20'000'000, 'x');
  const std::string expected = tensor.SerializeAsString();
  std::array<absl::Status, 2> statuses;
  std::jthread receiver([&] {
    std::string frame;
    statuses[1] = ends[1].ReceiveFrame(SIZE_MAX, frame);
    EXPECT_EQ(statuses[1].ok(), frame == expected);
    ends[1].Shutdown();
  });
  statuses[0] = ends[0].SendMessage(tensor);
  ends[0].Shutdown();
  receiver.join();
  return statuses;
}

TEST(SocketTest, ALongTransferIsCheckedThoughItNeverWaitsLong) {
  EXPECT_EQ(Transfer(Pair())[1], absl::OkStatus());
  for (const int checked : {0, 1}) {
    std::array<Socket, 2> ends = Pair();
    ends[checked].CheckWhileWaiting(absl::Hours(1), Cancelled);
    EXPECT_EQ(Transfer(std::move(ends))[checked], Cancelled());
  }
}

void SetDefaultStackSize(size_t bytes) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

TEST(AcceptorTest, DropsAConnectionThatGetsNoThread) {
  Socket listener = ListenOnTcp("127.0.0.1:0").value();
  sockaddr_storage storage;
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  ASSERT_EQ(getsockname(listener.descriptor(), address, &size), 0);
  const Acceptor acceptor(std::move(listener), 4,
                          [](Socket& socket) { socket.SendFrame("hello").IgnoreError(); });
  const auto greeting = [&] {
    Socket client(socket(AF_INET, SOCK_STREAM, 0));
    EXPECT_EQ(connect(client.descriptor(), address, size), 0);
    std::string frame;
    return client.ReceiveFrame(5, frame).ok() ? frame : "closed";
  };
  SetDefaultStackSize(size_t{1} << 60);
  EXPECT_EQ(greeting(), "closed");
  SetDefaultStackSize(8 << 20);
  EXPECT_EQ(greeting(), "hello");
}

}  // namespace
}  // namespace hlod
