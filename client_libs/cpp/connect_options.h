#ifndef HLOD_CLIENT_LIBS_CPP_CONNECT_OPTIONS_H_
#define HLOD_CLIENT_LIBS_CPP_CONNECT_OPTIONS_H_

#include <string>

#include "absl/time/time.h"

namespace hlod::client {

struct ConnectOptions {
  std::string token;

  // Any of the three, each the text of a PEM file, also turns TLS on. Without an authority, the
  // system's are trusted.
  bool tls = false;
  std::string tls_authority;
  std::string tls_certificate;
  std::string tls_key;

  // How long a call keeps trying while the daemon is busy or out of reach.
  absl::Duration retry_for = absl::Seconds(10);
};

}  // namespace hlod::client

#endif  // HLOD_CLIENT_LIBS_CPP_CONNECT_OPTIONS_H_
