#ifndef HLOD_SERVER_CACHE_DISK_CACHE_H_
#define HLOD_SERVER_CACHE_DISK_CACHE_H_

#include <filesystem>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "protos/artifact.pb.h"

namespace hlod {

// A folder with one file for each artifact. Threads and processes may share it without locks: a
// file appears whole, and is checked whenever it is read.
class DiskCache {
 public:
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Returns NOT_FOUND if there is no such file, and another error for one that cannot be used.
  // Requires IsCacheKey(key).
  absl::StatusOr<v1::Artifact> Read(std::string_view key) const;

  // Replaces any file of the artifact's key, and makes the folder if it is missing.
  absl::Status Write(const v1::Artifact& artifact) const;

 private:
  std::filesystem::path PathOf(std::string_view key) const;

  std::filesystem::path folder_;
};

}  // namespace hlod

#endif  // HLOD_SERVER_CACHE_DISK_CACHE_H_
