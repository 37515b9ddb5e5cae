#include "server/cache/disk_cache.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "backends/artifact/envelope.h"
#include "compiler/base/status_macros.h"
#include "server/file.h"

namespace hlod {

absl::StatusOr<v1::Artifact> DiskCache::Read(std::string_view key) const {
  HLOD_ASSIGN_OR_RETURN(const std::string sealed, ReadFile(PathOf(key)));
  HLOD_ASSIGN_OR_RETURN(v1::Artifact artifact, OpenArtifact(sealed));
  if (artifact.key() != key) return absl::DataLossError("the file holds another key's artifact");
  return artifact;
}

absl::Status DiskCache::Write(const v1::Artifact& artifact) const {
  HLOD_ASSIGN_OR_RETURN(const std::string sealed, SealArtifact(artifact));
  HLOD_RETURN_IF_ERROR(MakePrivateFolder(folder_));  // The daemon runs the code that it finds here.
  return ReplaceFile(PathOf(artifact.key()), sealed);
}

std::filesystem::path DiskCache::PathOf(std::string_view key) const {
  return folder_ / absl::StrCat(key, ".hlod");
}

}  // namespace hlod
