#ifndef HLOD_SERVER_NET_ACCEPTOR_H_
#define HLOD_SERVER_NET_ACCEPTOR_H_

#include <atomic>
#include <functional>
#include <list>
#include <thread>
#include <utility>

#include "client_libs/cpp/socket.h"

namespace hlod {

// Serves each connection to a listening socket on a thread of its own.
class Acceptor {
 public:
  // A connection beyond `max_connections` is closed at once.
  Acceptor(Socket listener, size_t max_connections, std::function<void(Socket&)> serve);

  ~Acceptor();  // Shuts every connection down, and waits for `serve` to return.

 private:
  struct Connection {
    Socket socket;
    std::atomic<bool> is_done = false;
    std::jthread thread;
  };

  void AcceptAll();
  void StartServing(Socket socket);

  const Socket listener_;
  const size_t max_connections_;
  const std::function<void(Socket&)> serve_;
  std::atomic<bool> is_stopping_ = false;
  std::list<Connection> connections_;  // Only `thread_` touches the list while it runs.
  std::jthread thread_;
};

}  // namespace hlod

#endif  // HLOD_SERVER_NET_ACCEPTOR_H_
