#include "backends/artifact/envelope.h"

#include <cstdint>
#include <limits>

#include "absl/strings/str_cat.h"
#include "backends/artifact/format_1.h"
#include "compiler/base/status_macros.h"
#include "openssl/sha.h"

namespace hlod {
namespace {

constexpr std::string_view kMagic = "hlod artifact";
constexpr uint32_t kVersion = 2;

// Leaves room for the envelope, and for a response around that.
constexpr size_t kMaxArtifactBytes = std::numeric_limits<int32_t>::max() - (1 << 20);

}  // namespace

absl::StatusOr<std::string> SealArtifact(const v1::Artifact& artifact) {
  if (const size_t size = artifact.ByteSizeLong(); size > kMaxArtifactBytes) {
    return absl::ResourceExhaustedError(
        absl::StrCat("an artifact of ", size, " bytes is over the limit of ", kMaxArtifactBytes));
  }
  v1::ArtifactEnvelope envelope;
  envelope.set_magic(kMagic);
  envelope.set_version(kVersion);
  envelope.set_artifact(artifact.SerializeAsString());
  envelope.set_sha256(Sha256(envelope.artifact()));
  return envelope.SerializeAsString();
}

absl::StatusOr<v1::Artifact> OpenArtifact(std::string_view sealed) {
  v1::ArtifactEnvelope envelope;
  if (!envelope.ParseFromString(sealed) || envelope.magic() != kMagic) {
    return absl::DataLossError("not a whole hlod artifact");
  }
  if (envelope.version() < 1 || envelope.version() > kVersion) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the artifact has version ", envelope.version(), ", and this hlod reads 1 to ", kVersion));
  }
  v1::Artifact artifact;
  if (envelope.sha256() != Sha256(envelope.artifact()) ||
      !artifact.ParseFromString(envelope.artifact())) {
    return absl::DataLossError("the artifact does not match its checksum");
  }
  // A GPU's program runs only from the cache of the build that made it, so it needs no converter.
  if (envelope.version() == 1 && artifact.target() == "cpu") {
    HLOD_ASSIGN_OR_RETURN(*artifact.mutable_program(), ConvertFormat1Program(artifact.program()));
  }
  return artifact;
}

std::string Sha256(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

}  // namespace hlod
