#ifndef HLOD_SERVER_NET_ADDRESS_H_
#define HLOD_SERVER_NET_ADDRESS_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "client_libs/cpp/socket.h"

// An address is HOST:PORT, [IPV6]:PORT or unix:PATH.
namespace hlod {

// Whether only this machine can reach the address.
absl::StatusOr<bool> IsLocalAddress(std::string_view address);

// Whether the address is a Unix socket on which some process accepts connections.
bool IsLiveUnixSocket(std::string_view address);

absl::StatusOr<Socket> ListenOnTcp(std::string_view address);
int PortOf(const Socket& listener);

// The name is in Linux's abstract namespace, so it leaves nothing behind.
absl::StatusOr<Socket> ListenOnAbstractName(std::string_view name);

}  // namespace hlod

#endif  // HLOD_SERVER_NET_ADDRESS_H_
