#ifndef HLOD_BACKENDS_ARTIFACT_ENVELOPE_H_
#define HLOD_BACKENDS_ARTIFACT_ENVELOPE_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "protos/artifact.pb.h"

namespace hlod {

// Returns a serialized ArtifactEnvelope, or RESOURCE_EXHAUSTED beyond protobuf's 2 GiB.
absl::StatusOr<std::string> SealArtifact(const v1::Artifact& artifact);

// Converts an older format. Returns DATA_LOSS for bytes that are damaged or not an artifact, and
// FAILED_PRECONDITION for a newer version of the format. The checksum finds accidents; it does not
// say who wrote them.
absl::StatusOr<v1::Artifact> OpenArtifact(std::string_view sealed);

// The 32 bytes of the digest.
std::string Sha256(std::string_view bytes);

}  // namespace hlod

#endif  // HLOD_BACKENDS_ARTIFACT_ENVELOPE_H_
