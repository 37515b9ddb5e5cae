#include "server/cache/fleet_keys.h"

#include <algorithm>
#include <array>

#include "absl/log/check.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "backends/artifact/envelope.h"
#include "compiler/base/status_macros.h"
#include "openssl/crypto.h"
#include "openssl/hmac.h"
#include "server/base/secret_file.h"

namespace hlod {
namespace {

constexpr size_t kMinKeyBytes = 32;

using Signature = std::array<unsigned char, 32>;

Signature SignatureOf(std::string_view bytes, const std::string& key) {
  Signature signature;
  CHECK(HMAC(EVP_sha256(), key.data(), std::ssize(key),
             reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), signature.data(),
             nullptr) != nullptr);
  return signature;
}

}  // namespace

absl::StatusOr<FleetKeys> FleetKeys::Read(const std::filesystem::path& path) {
  HLOD_ASSIGN_OR_RETURN(const std::vector<SecretLine> lines, ReadSecretLines(path));
  if (lines.empty())
    return absl::InvalidArgumentError(absl::StrCat(path.native(), " holds no key"));
  FleetKeys keys;
  for (const SecretLine& line : lines) {
    const std::string& key = line.words[0];
    if (line.words.size() > 1 || key.size() < kMinKeyBytes ||
        !std::ranges::all_of(key, absl::ascii_isgraph)) {
      return line.Fault("a key is one word of 32 or more characters; try `openssl rand -hex 32`");
    }
    keys.keys_.push_back(key);
  }
  return keys;
}

absl::StatusOr<std::string> FleetKeys::Sign(const v1::Artifact& artifact) const {
  HLOD_ASSIGN_OR_RETURN(std::string entry, SealArtifact(artifact));
  const Signature signature = SignatureOf(entry, keys_[0]);
  entry.append(signature.begin(), signature.end());
  return entry;
}

absl::StatusOr<v1::Artifact> FleetKeys::Open(std::string_view entry,
                                             std::string_view cache_key) const {
  if (entry.size() < sizeof(Signature)) return absl::DataLossError("the entry has no signature");
  const std::string_view sealed = entry.substr(0, entry.size() - sizeof(Signature));
  const auto has_signed = [&](const std::string& key) {
    const Signature signature = SignatureOf(sealed, key);
    return CRYPTO_memcmp(signature.data(), &entry[sealed.size()], signature.size()) == 0;
  };
  if (!std::ranges::any_of(keys_, has_signed)) {
    return absl::DataLossError("the entry is not signed with a key of this fleet");
  }
  HLOD_ASSIGN_OR_RETURN(v1::Artifact artifact, OpenArtifact(sealed));
  if (artifact.key() != cache_key) return absl::DataLossError("the entry is another module's");
  return artifact;
}

}  // namespace hlod
