#include "server/net/address.h"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "compiler/base/status_macros.h"

namespace hlod {
namespace {

constexpr std::string_view kUnixPrefix = "unix:";

using AddressList = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

absl::StatusOr<AddressList> Resolve(std::string_view address) {
  const size_t colon = address.rfind(':');
  int port = 0;
  if (colon == 0 || colon == std::string_view::npos ||
      !absl::SimpleAtoi(address.substr(colon + 1), &port) || port < 0 || port > UINT16_MAX) {
    return absl::InvalidArgumentError(absl::StrCat("\"", address, "\" is not HOST:PORT"));
  }
  const std::string host(absl::StripSuffix(absl::StripPrefix(address.substr(0, colon), "["), "]"));
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  if (const int error = getaddrinfo(host.c_str(), absl::StrCat(port).c_str(), &hints, &list)) {
    return absl::InvalidArgumentError(
        absl::StrCat("cannot resolve ", host, ": ", gai_strerror(error)));
  }
  return AddressList(list, freeaddrinfo);
}

bool IsLoopback(const sockaddr* address) {
  if (address->sa_family == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr);
  }
  return ntohl(reinterpret_cast<const sockaddr_in*>(address)->sin_addr.s_addr) >> 24 == 127;
}

absl::StatusOr<Socket> Listen(const sockaddr* address, socklen_t size, std::string_view name) {
  Socket listener(socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int yes = 1;
  if (setsockopt(listener.descriptor(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes)) != 0 ||
      bind(listener.descriptor(), address, size) != 0 ||
      listen(listener.descriptor(), SOMAXCONN) != 0) {
    return absl::ErrnoToStatus(errno, absl::StrCat("cannot listen on ", name));
  }
  return listener;
}

}  // namespace

absl::StatusOr<bool> IsLocalAddress(std::string_view address) {
  if (address.starts_with(kUnixPrefix)) return true;
  HLOD_ASSIGN_OR_RETURN(const AddressList list, Resolve(address));
  for (const addrinfo* each = list.get(); each != nullptr; each = each->ai_next) {
    if (!IsLoopback(each->ai_addr)) return false;
  }
  return true;
}

bool IsLiveUnixSocket(std::string_view address) {
  if (!absl::ConsumePrefix(&address, kUnixPrefix)) return false;
  sockaddr_un path{.sun_family = AF_UNIX};
  address.copy(path.sun_path, sizeof(path.sun_path) - 1);
  const Socket probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  return connect(probe.descriptor(), reinterpret_cast<sockaddr*>(&path), sizeof(path)) == 0;
}

absl::StatusOr<Socket> ListenOnTcp(std::string_view address) {
  HLOD_ASSIGN_OR_RETURN(const AddressList list, Resolve(address));
  return Listen(list->ai_addr, list->ai_addrlen, address);
}

int PortOf(const Socket& listener) {
  sockaddr_in6 address{};  // Both families have the port at the same place.
  socklen_t size = sizeof(address);
  getsockname(listener.descriptor(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

absl::StatusOr<Socket> ListenOnAbstractName(std::string_view name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t length = name.copy(address.sun_path + 1, sizeof(address.sun_path) - 1);
  return Listen(reinterpret_cast<sockaddr*>(&address), offsetof(sockaddr_un, sun_path) + 1 + length,
                name);
}

}  // namespace hlod
