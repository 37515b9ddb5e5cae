#include "server/front/listeners.h"

#include <string_view>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "compiler/base/status_macros.h"
#include "grpcpp/security/server_credentials.h"
#include "server/base/file.h"
#include "server/monitoring/log.h"
#include "server/net/address.h"

namespace hlod {
namespace {

absl::Status Exposed(std::string_view address, std::string_view remedies) {
  return absl::FailedPreconditionError(
      absl::StrCat("other machines can reach ", address, "; add ", remedies,
                   ", or --allow-unauthenticated to let in whoever can connect"));
}

absl::StatusOr<std::string> ReadPem(const std::string& path, std::string_view label) {
  HLOD_ASSIGN_OR_RETURN(std::string text, ReadFile(path));
  if (absl::StrContains(text, absl::StrCat(label, "-----"))) return text;
  return absl::InvalidArgumentError(absl::StrCat(path, " holds no ", label, " in PEM format"));
}

}  // namespace

absl::Status CheckAddresses(const ListenOptions& options) {
  const bool has_tokens = !options.tokens.empty();
  for (const std::string& address : options.addresses) {
    // gRPC would remove the socket, and so take the other daemon's clients.
    if (IsLiveUnixSocket(address)) {
      return absl::UnavailableError(absl::StrCat("cannot listen on ", address, ": it is in use"));
    }
    HLOD_ASSIGN_OR_RETURN(const bool is_local, IsLocalAddress(address));
    if (is_local) continue;
    if (!has_tokens && options.tls_client_authority.empty() && !options.allow_unauthenticated) {
      return Exposed(address, "--tokens or --tls-client-ca");
    }
    if (options.tls_certificate.empty()) {
      Log(LogLevel::kWarning, "unencrypted", {{"address", address}});
    }
  }
  if (options.http.empty() || has_tokens || options.allow_unauthenticated) return absl::OkStatus();
  HLOD_ASSIGN_OR_RETURN(const bool is_local, IsLocalAddress(options.http));
  return is_local ? absl::OkStatus() : Exposed(options.http, "--tokens");
}

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> CredentialsOf(
    const ListenOptions& options) {
  if (options.tls_certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions tls;
  auto& pair = tls.pem_key_cert_pairs.emplace_back();
  HLOD_ASSIGN_OR_RETURN(pair.cert_chain, ReadPem(options.tls_certificate, "CERTIFICATE"));
  HLOD_ASSIGN_OR_RETURN(pair.private_key, ReadPem(options.tls_key, "PRIVATE KEY"));
  if (!options.tls_client_authority.empty()) {
    HLOD_ASSIGN_OR_RETURN(tls.pem_root_certs, ReadPem(options.tls_client_authority, "CERTIFICATE"));
    tls.client_certificate_request = GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY;
  }
  return grpc::SslServerCredentials(tls);
}

}  // namespace hlod
